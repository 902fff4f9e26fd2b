"""The networks and their losses in PyTorch, in float64. They share no code with the program.

A network takes the dense values, or None, and each column's pooled rows, or for a history its
rows and their number in each sample. It gives each task's logits as a list, whose mean is the
prediction.
"""

import numpy as np
import torch
from reference_rules import dropout_mask
from torch.nn import functional

FIRST_ORDER = ("linear", "fm", "wide_deep", "deepfm")


def to_bf16(x):
    return x.float().bfloat16().double()


class Stored(torch.autograd.Function):
    """A value that the program keeps in bf16, or whose gradient it does."""

    @staticmethod
    def forward(context, x, value, gradient):
        context.gradient = gradient
        return to_bf16(x) if value else x.clone()

    @staticmethod
    def backward(context, gradient):
        return to_bf16(gradient) if context.gradient else gradient, None, None


def tasks_of(config):
    """Each task's keys by its name, which is None for the only one of a config without tasks."""
    named = {key.removeprefix("tasks."): task for key, task in config.items() if "tasks." in key}
    only = {"loss": config.get("model.loss", "softmax"), "classes": config.get("model.classes", 2)}
    return {
        name: {"classes": 2, "weight": 1, "label": f"labels/{name}" if name else "label"} | task
        for name, task in (named or {None: only}).items()
    }


def first_order_width(config):
    return sum(t["classes"] if t["classes"] > 2 else 1 for t in tasks_of(config).values())


def gates_of(config, column):
    keys = ("model.gate_columns", "model.second_gate_columns")
    return [column in config.get(key, []) for key in keys]


def task_losses(task, logits, labels, unit=1):
    """Each row's loss. With two streams, each is also trained toward their mean's prediction."""
    labels, mean = (
        torch.tensor(np.nan_to_num(labels), dtype=torch.float64),
        sum(logits) / len(logits),
    )
    if task["classes"] > 2:
        return functional.cross_entropy(mean, labels.long(), reduction="none")
    loss, predicted = functional.binary_cross_entropy_with_logits, score_of(mean).sigmoid()
    if task["loss"] == "mse":
        loss, predicted, labels = functional.mse_loss, score_of(mean), labels / unit
    streams = logits if len(logits) > 1 else []
    pairs = [(mean, labels), *((stream, predicted.detach()) for stream in streams)]
    return sum(loss(score_of(z), target, reduction="none") for z, target in pairs)


def score_of(logits):
    return logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]


class Network:
    """A weight that `weights` lacks is drawn on its first use."""

    def __init__(self, config, weights, dims):
        self.config, self.weights, self.dims = config, weights, dims
        self.tasks, self.step, self.training = tasks_of(config), 0, False
        self.random = np.random.default_rng(3)

    def key(self, name, default=None):
        return self.config.get(f"model.{name}", default)

    def stored(self, x, value=True, gradient=True):
        rounds = self.config["train.precision"] == "bf16"
        return Stored.apply(x, value, gradient) if rounds else x

    def weight(self, name, *shape):
        leaf = name.rsplit("/", 1)[1]
        if name not in self.weights:
            centre = {"norm_weight": 1, "norm_variance": 1, "unit": 2}.get(
                leaf, 0.1 * ("bias" in leaf)
            )
            spread = shape[1] ** -0.5 if shape[1:] else 0.1
            spread *= 4 if name.startswith("attention/") else 1  # else all tokens weigh the same
            self.weights[name] = torch.tensor(centre + spread * self.random.uniform(-1, 1, shape))
        assert self.weights[name].shape == shape, name
        return self.weights[name]

    def operand(self, name, *shape):
        """A product reads a rounded copy of its weights."""
        return self.stored(self.weight(name, *shape), gradient=False)

    def linear(self, layer, x, width, bias=True):
        y = x @ self.operand(f"{layer}/weight", width, x.shape[-1]).T
        return y + self.operand(f"{layer}/bias", width) if bias else y

    def mlp(self, part, x, widths, rate=0, norm=None, self_product=False, first=0):
        normed = self.key("batch_norm") if norm is None else norm
        for k, width in enumerate(widths, first):
            x = self.stored(self.linear(f"{part}/{k}", x, width))
            if normed and not self_product and self.config["train.precision"] == "bf16":
                # The norm cancels the bias, whose gradient would be rounding errors alone.
                self.weights[f"{part}/{k}/bias"].requires_grad_().register_hook(torch.zeros_like)
            if self_product:
                a, g = x.chunk(2, 1)
                x = self.stored(torch.cat([a, a * g], 1))
            if normed:
                leaves = ("mean", "variance", "weight", "bias")
                statistics = (self.weight(f"{part}/{k}/norm_{leaf}", width) for leaf in leaves)
                x = functional.batch_norm(x, *statistics, self.training)
            x = x.relu()
            if self.training and rate:
                x = x * dropout_mask(self.config, part, k, self.step, x.shape, rate)
            x = self.stored(x)
        return x

    def top(self, x, part="top", **options):
        return self.mlp(part, x, self.key("top_mlp"), self.key("dropout"), **options)

    def second(self, x, **options):
        widths = self.key("second_mlp", self.key("top_mlp"))
        return self.mlp(
            "second", x, widths, self.key("second_dropout", self.key("dropout")), **options
        )

    def cross(self, x0):
        """x = x0 (W x + b) + x, which the program keeps as x0 times a sum."""
        x, gate, rank, width = x0, 1, self.key("cross_rank"), x0.shape[1]
        for k in range(self.key("cross_layers", 3)):
            inner = x
            if rank:
                inner = self.stored(x @ self.operand(f"cross/{k}/projection", rank, width).T)
            mapped = self.linear(f"cross/{k}", inner, width)
            if self.config["train.precision"] != "bf16":
                x = x0 * mapped + x
                continue
            on_gpu = self.config.get("train.device") == "cuda"  # which rounds at each operation
            gate = self.stored(gate + self.stored(mapped)) if on_gpu else gate + mapped
            x, gate = self.stored(x0 * gate), self.stored(gate)
        return x

    def embeddings(self, rows):
        return [row[:, : self.dims[column]] for column, row in rows.items()]

    def flat(self, lead, rows):
        return self.beside(lead, *self.embeddings(rows))

    def beside(self, *values):
        return self.stored(torch.cat([value for value in values if value is not None], 1))

    def fields(self, rows):
        """[rows, columns, embedding_dim]"""
        dim = self.key("embedding_dim")
        return torch.stack(
            [
                e
                if e.shape[1] == dim
                else self.stored(self.linear(f"projection/{c}", e, dim, False))
                for c, e in enumerate(self.embeddings(rows))
            ],
            1,
        )

    def first_order(self, rows):
        return self.stored(sum(row[:, -first_order_width(self.config) :] for row in rows.values()))

    def fm_terms(self, rows):
        e = self.fields(rows)
        return self.beside((e.sum(1).square() - e.square().sum(1)) / 2, self.first_order(rows))

    def output(self, task, layer, x, terms=None):
        count = task["classes"] if task["loss"] == "softmax" else 1
        logits = self.weight(f"{layer}/bias", count)
        if x is not None:
            weight = self.operand if count > 2 else self.weight
            logits = logits + x @ weight(f"{layer}/weight", count, x.shape[1]).T
        if terms is not None:
            logits = logits + functional.pad(terms.sum(1, True), (count - 1, 0))
        if task["loss"] == "mse" and not layer.endswith("second"):
            task["unit"] = self.weight(f"{layer}/unit", 1)
        return self.stored(logits, value=False)

    def heads(self, hidden, terms=None, second=None):
        if terms is not None and first_order_width(self.config) > 1:
            hidden, terms = self.beside(hidden, terms), None
        number, logits = len(self.key("top_mlp", [])), {}
        for name, task in self.tasks.items():
            part = f"tasks/{name}" if name else "top"
            layer = f"{part}/{0 if name else number}"
            if second is None or task["classes"] > 2:
                logits[name] = [
                    self.output(
                        task,
                        layer,
                        self.beside(hidden, second) if second is not None else hidden,
                        terms,
                    )
                ]
            else:
                logits[name] = [
                    self.output(task, layer, hidden),
                    self.output(task, f"{part}/second", second),
                ]
        return logits

    def model_dlrm(self, dense, rows):
        kind, bottom = self.key("interaction", "dot"), None
        if dense is not None:
            *hidden, last = self.key("bottom_mlp")
            bottom = self.mlp("bottom", dense, hidden, self.key("bottom_dropout"))
            bottom = self.mlp("bottom", bottom, [last], norm=False, first=len(hidden))
        if kind == "dot":
            e = self.fields(rows)
            e = e if bottom is None else torch.cat([bottom[:, None], e], 1)
            i, j = torch.tril_indices(e.shape[1], e.shape[1], 0 if self.key("dot_diagonal") else -1)
            x = self.beside(bottom, (e @ e.mT)[:, i, j])
        else:
            x = self.flat(bottom, rows)
        return self.heads(self.top(self.cross(x) if kind == "cross" else x))

    def model_dcn_parallel(self, dense, rows):
        x = self.flat(dense, rows)
        return self.heads(self.beside(self.cross(x), self.top(x)))

    def model_linear(self, dense, rows):
        return self.heads(dense, self.first_order(rows))

    def model_fm(self, dense, rows):
        return self.heads(dense, self.fm_terms(rows))

    def model_wide_deep(self, dense, rows):
        return self.heads(
            self.beside(self.top(self.flat(dense, rows)), dense), self.first_order(rows)
        )

    def model_deepfm(self, dense, rows):
        return self.heads(self.beside(self.top(self.flat(dense, rows)), dense), self.fm_terms(rows))

    def gated(self, x, rows, stream):
        chosen = [
            row.split(self.dims[column], 1)[sum(gates[: stream + 1])]
            for column, row in rows.items()
            if (gates := gates_of(self.config, column))[stream]
        ] or [
            self.operand(f"gate/{stream}/vector/bias", self.key("embedding_dim")).expand(len(x), -1)
        ]
        widths = self.key("gate_mlp", [64])
        hidden = self.mlp(f"gate/{stream}", self.beside(*chosen), widths, norm=False)
        gate = self.stored(self.linear(f"gate/{stream}/{len(widths)}", hidden, x.shape[1]))
        return self.stored(x * 2 * gate.sigmoid())

    def model_finalmlp(self, dense, rows):
        x, heads = self.flat(dense, rows), self.key("heads", 1)
        a, b = self.top(self.gated(x, rows, 0)), self.second(self.gated(x, rows, 1))
        forms = self.operand("bilinear/weight", b.shape[1], a.shape[1] // heads)
        mapped = torch.einsum(
            "bki,kji->bkj", a.unflatten(1, (heads, -1)), forms.unflatten(0, (heads, -1))
        )
        return self.heads(self.beside(a, b), self.stored(self.stored(mapped.flatten(1)) * b))

    def model_finalnet(self, dense, rows):
        x, e = self.flat(dense, rows), self.fields(rows)
        gated = e * self.stored(self.linear("gate", e.mT, e.shape[1])).mT
        first = self.top(self.beside(x, gated.flatten(1)), self_product=True)
        return self.heads(first, second=self.second(x, self_product=True))

    def experts(self, part, x, count):
        widths = self.key("expert_mlp", [128])
        return [self.mlp(f"{part}/{k}", x, widths, self.key("dropout")) for k in range(count)]

    def mix(self, layer, x, experts):
        weights = self.stored(self.linear(layer, x, len(experts))).softmax(1)
        return self.stored(torch.einsum("bk,kbw->bw", weights, torch.stack(experts)))

    def levels_of_experts(self, x, levels, own):
        parts = {name: f"tasks/{name}" if name else "top" for name in self.tasks}
        streams = dict.fromkeys(parts, x)
        for level in range(levels):
            shared = self.experts(f"experts/{level}", x, self.key("experts", 4))
            everyone = list(shared)
            for name, part in parts.items():
                mine = self.experts(f"{part}/experts/{level}", streams[name], own)
                streams[name] = self.mix(f"{part}/gate/{level}", streams[name], shared + mine)
                everyone += mine
            x = self.mix(f"gate/{level}", x, everyone) if level + 1 < levels else None
        number = len(self.key("top_mlp"))
        return {
            name: [self.output(self.tasks[name], f"{part}/{number}", self.top(streams[name], part))]
            for name, part in parts.items()
        }

    def model_mmoe(self, dense, rows):
        return self.levels_of_experts(self.flat(dense, rows), 1, 0)

    def model_ple(self, dense, rows):
        levels, own = self.key("levels", 2), self.key("task_experts", 1)
        return self.levels_of_experts(self.flat(dense, rows), levels, own)

    def attend(self, column, query, tokens, lengths):
        """DIN's pooling of a history."""
        part, dim = f"attention/{list(self.dims).index(column)}", self.dims[column]
        q, h = (
            self.stored(query[:, :dim]).repeat_interleave(torch.tensor(lengths), 0),
            tokens[:, :dim],
        )
        widths = self.key("attention_mlp", [80, 40])
        hidden = self.mlp(part, self.beside(q, h, q - h, q * h), widths, norm=False)
        scores = self.stored(self.linear(f"{part}/{len(widths)}", hidden, 1, bias=False))
        pairs = zip(scores[:, 0].split(lengths), tokens.split(lengths), strict=True)
        return self.stored(torch.stack([score.softmax(0) @ vectors for score, vectors in pairs]))

    def __call__(self, dense, rows):
        dense = None if dense is None else self.stored(dense)
        queries = self.key("attention", {})
        rows = {c: row if c in queries else self.stored(row) for c, row in rows.items()}
        for column, query in queries.items():
            tokens, lengths = rows[column]
            rows[column] = self.attend(column, rows[query], self.stored(tokens), lengths)
        return getattr(self, f"model_{self.key('name', 'dlrm')}")(dense, rows)
