"""Draws tiny logs, and configs that combine whatever the docs let one combine."""

import copy
import csv
import random

MODELS = ["dlrm", "linear", "fm", "wide_deep", "deepfm", "dcn_parallel", "finalmlp", "finalnet"]
MODELS += ["mmoe", "ple", "hstu", "dlrm", "hstu"]
RULES = ["sgd", "momentum", "adagrad", "rowwise_adagrad", "adam", "ftrl"]
TASKS = [
    {"label": "click", "loss": "softmax"},
    {"label": "click", "loss": "bce"},
    {"label": "stars", "loss": "bce", "positive": [3, 4]},
    {"label": "stars", "loss": "softmax", "classes": 5},
    {"label": "amount", "loss": "mse"},
]
SELDOM_LABELLED = {"label": "bought", "loss": "bce"}
TINY_CACHE = "embedding.cache_mb=0.0001"
ITEMS = 60  # that a day has at most


class Dice(random.Random):
    def chance(self, share):
        return self.random() < share

    def pick(self, *choices):
        return self.choice(choices)

    def some(self, share, **choices):
        """Each key with that chance, and then with one of its values."""
        return {key: self.choice(values) for key, values in choices.items() if self.chance(share)}

    def subset(self, items, least=0):
        return self.sample(items, self.randint(least, len(items)))


def draw_log(dice, day, rows):
    """A quarter of the ids are new each day. A few are frequent, and most are rare."""

    def draw_id(count):
        return int(count * dice.random() ** 2) + day * count // 4

    def draw_item():
        item = draw_id(ITEMS)
        return f"i{item}" if item % 3 == 0 else str(item)

    def draw_row():
        user, history = draw_id(90), [draw_item() for _ in range(dice.pick(0, 1, 2, 3, 5, 8, 13))]
        return {
            "user": f"u{user}",
            "item": draw_item(),
            "site": dice.pick("", "0", "1", "2", "3"),
            "tags": "|".join(str(draw_id(20)) for _ in range(dice.randrange(4))),
            "history": "|".join(history),
            "times": "|".join(map(str, sorted(dice.randrange(10**6) for _ in history))),
            "price": f"{dice.expovariate(0.5):.2f}",
            "age": dice.pick("", "0", "1", "2", "5"),
            "weight": dice.pick("0.5", "1", "2"),
            "click": str(int(dice.chance(0.2 + user % 3 / 4))),
            "bought": dice.pick("", "", "0", "1"),
            "stars": str((user + dice.randrange(2)) % 5),
            "amount": f"{dice.gauss(50 + user % 7 * 5, 10):.1f}",
        }

    return [draw_row() for _ in range(rows)]


def write_log(path, rows):
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def draw_optimizer(dice):
    """A large eps keeps a rule from making a whole step of a rounding error."""
    name = dice.choice(RULES)
    rule = {"name": name, "lr": 0.005 if name in ("adam", "momentum") else 0.02}
    return rule | ({"eps": 0.001} if "ada" in name else {}) | dice.some(0.1, weight_decay=[0.01])


def draw_columns(dice):
    sparse = dice.subset(["user", "item", "site"], least=dice.pick(0, 1, 2))
    bags = dice.subset(["tags", "history"], least=0 if sparse else 1)
    return {"dense": dice.subset(["price", "age"]), "sparse": sparse, "bags": bags}


def draw_network(dice, name, data):
    def widths(least=1):
        return [dice.pick(4, 8, 18) for _ in range(dice.randint(least, 2))]

    if name == "linear":
        return {}
    model = {"embedding_dim": dice.pick(1, 3, 4, 8, 16)}
    if name == "fm":
        return model
    model |= {"top_mlp": widths()} | dice.some(0.3, dropout=[0.2], batch_norm=[True])
    if name == "dlrm":
        model["interaction"] = dice.pick("dot", "cat", "cross")
        model["bottom_mlp"] = [*widths(0), model["embedding_dim"]]
        if model["interaction"] == "dot":
            model |= dice.some(0.3, dot_diagonal=[True])
    if name == "dcn_parallel" or model.get("interaction") == "cross":
        model |= {"cross_layers": dice.pick(1, 2), "cross_rank": dice.pick(0, 3)}
    if name in ("finalmlp", "finalnet"):
        model |= dice.some(0.5, second_mlp=[widths()], second_dropout=[0.1])
    if name == "finalmlp":
        gates = [dice.subset(data["sparse"] + data["bags"]) for _ in range(2)]
        model |= {"gate_mlp": widths(), "heads": dice.pick(1, 2)}
        model |= {"gate_columns": gates[0], "second_gate_columns": gates[1]}
    if name in ("mmoe", "ple"):
        model |= {"experts": dice.pick(1, 3), "expert_mlp": widths()}
    if name == "ple":
        model |= {"levels": dice.pick(1, 2), "task_experts": dice.pick(1, 2)}
    return model


def draw_limits(dice, share, max_rows=(1, 7, 20, 45)):
    return dice.some(share, min_count=[1, 2, 4], max_rows=max_rows, evict_after=[1, 3, 5, 12])


def draw_tables(dice, data, model):
    groups = {column: [column] for column in data["sparse"] + data["bags"]}
    attention = model.get("attention", {})
    if {"item", "history"} <= groups.keys() and "history" not in attention and dice.chance(0.4):
        groups["item"] += groups.pop("history")
    tables = {}
    for name, columns in groups.items():
        if name in attention or (len(columns) == 1 and dice.chance(0.4)):
            continue
        table = {"columns": columns} | draw_limits(dice, 0.3)
        table |= dice.some(0.15, modulus=[5, 37], padding_id=[0, 1], pooling=["sum", "mean"])
        table |= dice.some(0.3, optimizer=[draw_optimizer(dice)])
        tables[name] = table | ({} if model["name"] == "linear" else dice.some(0.4, dim=[2, 5, 32]))
    return tables


def draw_labelled(dice, name):
    data = draw_columns(dice)
    model = {"name": name} | draw_network(dice, name, data)
    if data["sparse"] and data["bags"] and dice.chance(0.5):
        histories = dice.subset(data["bags"], least=1)
        model["attention"] = {bag: dice.choice(data["sparse"]) for bag in histories}
        model |= {"attention_mlp": dice.pick([4], [6, 3]), "max_length": dice.pick(1, 4, 20)}
    if data["dense"]:
        data |= dice.some(0.3, buckets=[2, 5], standardize=[True], dense_transform=["log_plus2"])
    data |= dice.some(0.2, weight=["weight"], group=["user"])
    embedding = draw_limits(dice, 0.3) | dice.some(0.3, pooling=["mean"])
    embedding["tables"] = draw_tables(dice, data, model)
    if model.get("embedding_dim", 1) > 1 and dice.chance(0.15):
        embedding["parts"] = [1, model["embedding_dim"] - 1]
    config = {"data": data, "model": model, "embedding": embedding}
    if dice.chance(0.8 if name in ("mmoe", "ple") else 0.3):
        tasks = dice.sample([*TASKS, SELDOM_LABELLED], dice.randint(1, 3))
        weighted = [task | dice.some(0.3, weight=[0.5, 2]) for task in tasks]
        return config | {"tasks": dict(zip("abc", weighted, strict=False))}
    task = dice.choice(TASKS)
    for key, value in task.items():
        (data if key in ("label", "positive") else model)[key] = value
    if "classes" in task:
        model |= dice.some(0.6, split=["class"])
    elif task["loss"] != "mse":
        data |= dice.some(0.2, keep_negatives=[0.7])
    return config


def draw_hstu(dice):
    dim, heads = dice.pick((6, 1), (8, 1), (16, 2))
    model = {"name": "hstu", "embedding_dim": dim, "heads": heads, "layers": dice.pick(1, 2)}
    model |= {"max_length": dice.pick(1, 4, 20), "temperature": 0.5}
    model |= dice.some(0.4, times=["times"], dropout=[0.2])
    model |= dice.pick(
        {"sampling": "none"},
        {"sampling": "batch", "negatives": 9},
        {"sampling": "position", "negatives": 5, "candidates": dice.pick(16, 1000)},
    )
    return {
        "data": {"bags": ["history"]} | dice.some(0.4, leave_last_out=[True]),
        "model": model,
        "embedding": draw_limits(dice, 0.4, max_rows=[ITEMS]),
    }


def draw_config(dice, name):
    """Its data are today.csv and valid.csv."""
    config = draw_hstu(dice) if name == "hstu" else draw_labelled(dice, name)
    config["data"]["train"] = "today.csv"
    if "leave_last_out" not in config["data"] and dice.chance(0.8):
        config["data"]["valid"] = "valid.csv"
    config["embedding"] |= {"scale": 0.3} | dice.some(0.35, row_type=["bf16", "fp16"])
    config["embedding"] |= dice.some(0.12, l2=[0.01], exchange=["bf16", "int8"])
    config["embedding"] |= dice.some(0.15, counts_per_row=[0, 1])
    config["optimizer"] = draw_optimizer(dice) | dice.some(0.4, embedding=[draw_optimizer(dice)])
    config["optimizer"] |= dice.some(0.2, clip_norm=[0.5], warmup_steps=[4], decay_steps=[30])
    config["optimizer"] |= dice.some(0.15, plateau_factor=[0.5])
    # Batch norm over a few rows blows up a rounding error.
    least_batch = 16 if "batch_norm" in config["model"] else 1
    config["train"] = {
        "batch_size": max(least_batch, dice.pick(2, 7, 16, 16, 25, 64)),
        "steps": dice.randint(8, 24),
        "seed": dice.randrange(1000),
        "shuffle": dice.chance(0.7),
        "precision": "fp32",
        "checkpoint_every": dice.randint(3, 7),
        "eval_every": dice.pick("epoch", 5),
        "log_every": dice.pick(1, 4),
        "keep_checkpoints": 0,
    }
    return config


def draw_yesterday(dice, config):
    """A config to start from, perhaps with other limits, row types and columns."""
    old = copy.deepcopy(config)
    old["data"]["train"] = "yesterday.csv"
    if dice.chance(0.4):
        for key in ("max_rows", "evict_after", "min_count"):
            old["embedding"].pop(key, None)
    old["embedding"] |= dice.some(0.1, row_type=["fp32", "bf16"])
    if config["model"]["name"] != "hstu" and dice.chance(0.4):
        kind, column = dice.pick(("dense", "age"), ("sparse", "site"), ("bags", "tags"))
        columns = old["data"][kind]
        if column not in columns:
            columns.insert(0, column)
        elif len(columns) > 1 and column not in repr(config["model"]):
            columns.remove(column)
            old["embedding"]["tables"].pop(column, None)
    return old


def layout(config):
    """The part of two days' configs that may differ, and that a delta cannot change."""
    data, embedding = config["data"], config["embedding"]
    tables = embedding.get("tables", {})
    shared = [column for table in tables.values() for column in table["columns"][1:]]
    shared += config["model"].get("attention", {})
    names = data.get("sparse", []) + data["bags"] + ["buckets"] * ("buckets" in data)
    counts = {n: (embedding | tables.get(n, {})).get("min_count", 1) for n in names}
    rare_rows = [(n, n not in shared and counts[n] > 1) for n in names]
    return data.get("dense"), rare_rows, embedding.get("row_type", "fp32")


def draw_placement(dice, config):
    """Overrides that change no bit."""
    store = "device" if "l2" in config["embedding"] else dice.pick("device", "host", "disk")
    cache = [] if store == "device" else [dice.pick(TINY_CACHE, "embedding.cache_mb=4")]
    return [f"embedding.store={store}", *cache, f"train.mode={dice.pick('graph', 'eager')}"]


def ruled_out(config):
    """Overrides that the docs forbid with this config, each with a word of its message."""
    name, data = config["model"]["name"], config["data"]
    cases = [(["embedding.l2=0.1", "embedding.store=host"], "embedding.l2")]
    if name == "hstu":
        return [
            *cases,
            (["tasks.a.label=click"], "tasks"),
            (["embedding.pooling=mean"], "embedding.pooling"),
            (["data.dense=[price]"], "dense"),
            (["embedding.max_rows=3", "embedding.min_count=1"], "max_rows"),
            (["model.sampling=none", "model.candidates=3"], "model.candidates"),
            (["model.embedding_dim=12", "model.heads=2"], "head"),
        ]
    cases += [(["data.leave_last_out=true"], "leave_last_out"), (["model.layers=1"], "layers")]
    if len(config.get("tasks", {})) > 1:
        cases.append((["data.keep_negatives=0.5"], "keep_negatives"))
        cases.append((["model.split=class"], "model.split"))
    if "tasks" in config:
        cases.append((["model.loss=mse"], "model.loss"))
    if name in ("linear", "fm"):
        cases.append((["model.top_mlp=[8]"], "model.top_mlp"))
    if name == "finalnet":
        cases.append((["model.top_mlp=[7]"], "even"))
    if name == "finalmlp":
        cases.append((["model.heads=7"], "heads"))
    if data["bags"]:
        cases.append(([f"model.attention.{data['bags'][0]}=price"], "price"))
    return cases
