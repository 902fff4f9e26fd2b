#include "app/cli/report/style.h"

static const char layout[] =
    ":root { color-scheme: light dark; --page: #f6f7f9; --card: #fff; --ink: #1c2330;"
    " --faint: #5d6778; --rule: #e2e5eb }\n"
    "@media (prefers-color-scheme: dark) { :root { --page: #14171c; --card: #1d2129;"
    " --ink: #e5e8ee; --faint: #9ba4b4; --rule: #333a46 } }\n"
    "* { box-sizing: border-box }\n"
    "body { margin: 0 auto; padding: 20px clamp(10px, 3vw, 32px) 48px; max-width: 1440px;"
    " background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif;"
    " overflow-wrap: anywhere }\n"
    "h1 { font-size: 24px; margin: 0 }\n"
    "h2 { font-size: 17px; margin: 28px 0 8px }\n"
    "p { margin: 8px 0; max-width: 110ch }\n"
    ".note { color: var(--faint); font-size: 13px }\n"
    ".warning { padding: 8px 12px; border-left: 4px solid #d9822b; background: #d9822b22 }\n"
    ".scroll, figure { background: var(--card); border: 1px solid var(--rule);"
    " border-radius: 8px }\n"
    ".scroll { overflow-x: auto }\n"
    "table { border-collapse: collapse; min-width: 100%; font-size: 13px;"
    " font-variant-numeric: tabular-nums }\n"
    "th, td { padding: 6px 10px; text-align: left }\n"
    "tr + tr:not(.member) { border-top: 1px solid var(--rule) }\n"
    "tr:first-child th { color: var(--faint); white-space: nowrap }\n"
    "th:first-child { position: sticky; left: 0; background: var(--card);"
    " min-width: min(17em, 36vw); font-weight: 600 }\n"
    ".words td { min-width: 8em }\n"
    ".numbers td, .numbers th + th { text-align: right; white-space: nowrap }\n"
    ".member > * { color: var(--faint); padding-top: 0; padding-bottom: 4px }\n"
    ".member th:first-child { padding-left: 34px; font-weight: 400 }\n"
    "tr.key th::before, .legend .key::before { content: ''; display: inline-block; width: 17px;"
    " margin-right: 7px; vertical-align: middle; border-top: 3px var(--line, solid) var(--c) }\n"
    ".legend { display: flex; flex-wrap: wrap; gap: 2px 18px; padding: 8px 0; font-size: 13px;"
    " position: sticky; top: 0; max-height: 22vh; overflow-y: auto; background: var(--page) }\n"
    ".legend .key { cursor: default }\n";

static const char figures[] =
    ".charts { display: grid; gap: 12px;"
    " grid-template-columns: repeat(auto-fill, minmax(min(100%, 360px), 1fr)) }\n"
    "figure { margin: 0; padding: 10px 12px; break-inside: avoid }\n"
    "figcaption { font-weight: 600; font-size: 14px }\n"
    "figure > svg { display: block; width: 100% }\n"
    "svg text { fill: var(--faint); font-size: 12px; text-anchor: middle }\n"
    "svg .y { text-anchor: end }\n"
    "svg .target { text-anchor: start; fill: var(--ink) }\n"
    ".grid { stroke: var(--rule) }\n"
    ".guide { stroke: var(--faint); stroke-dasharray: 5 4 }\n"
    "polyline { fill: none; stroke: var(--c); stroke-width: 1.6; stroke-linejoin: round;"
    " stroke-dasharray: var(--dashes, none) }\n"
    "circle { fill: var(--c) }\n"
    ".series:hover polyline { stroke-width: 3 }\n"
    "body:has(.key:hover, .key:focus) .series { opacity: 0.12 }\n"
    ".times { display: grid; grid-template-columns: fit-content(35%) 1fr auto; gap: 6px 12px;"
    " align-items: center; font-size: 13px }\n"
    ".times + .legend { position: static; background: none; padding-bottom: 0 }\n"
    ".bar { display: flex; height: 16px }\n"
    ".bar span { background: var(--c) }\n"
    ".times + .legend span::before { content: ''; display: inline-block; width: 10px;"
    " height: 10px; margin-right: 6px; background: var(--c) }\n"
    ".t0 { --c: #44618c } .t1 { --c: #d1603d } .t2 { --c: #7fb5a8 } .t3 { --c: #e0bd62 }"
    " .t4 { --c: #b4bac5 }\n"
    ".c0 { --c: #2b76d2 } .c1 { --c: #e8790c } .c2 { --c: #1f9e6e } .c3 { --c: #d6404e }"
    " .c4 { --c: #9160cf } .c5 { --c: #19a7bd } .c6 { --c: #a88a1c } .c7 { --c: #dd6bb0 }\n"
    ".d1 { --dashes: 6 3; --line: dashed } .d2 { --dashes: 2 3; --line: dotted }\n";

void style_add(Text *html, int groups) {
    text_add(html, "<style>\n%s%s", layout, figures);
    for (int g = 0; g < groups; g++) {
        text_add(html, "body:has(.key.g%d:is(:hover, :focus)) .series.g%d { opacity: 1 }\n", g, g);
    }
    text_add(html, "</style>\n");
}
