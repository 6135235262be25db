"""Writes made-up nightly result files, with noise and a few planted changes.

Usage: make_nights.py FOLDER NIGHTS CONFIGURATIONS
"""

import datetime
import hashlib
import itertools
import json
import pathlib
import random
import sys

POLICIES = {"direct": 1.3, "lru": 1.0, "lfu": 0.93, "adaptive": 0.85, "lookahead": 0.7}
LOAD_FACTORS = [0.02, 0.05, 0.1, 0.2, 0.4]


def points():
    for dim in itertools.count(32, 32):
        for batch, policy, factor in itertools.product([512, 2048], POLICIES, LOAD_FACTORS):
            yield {
                "policy": policy,
                "cache_load_factor": factor,
                "batch_size": batch,
                "embedding_dim": dim,
            }


def result(config, index, left, rng):
    """`left` is the number of nights after this one."""
    name = "cache/" + "/".join(f"{key}:{value}" for key, value in config.items())
    common = {"name": name, "backend": "cpu", "config": config}
    if (index, left) in [(3, 0), (6, 14), (6, 13)]:
        return common | {"error": "out of host memory"}
    lookups = 640 * config["batch_size"]
    rate = 0.04 * POLICIES[config["policy"]] / config["cache_load_factor"] ** 0.5
    rate *= 1.4 if config["policy"] == "lfu" and index < 13 and left < 4 else 1
    is_other = index == 6 and left < 8
    scale = config["batch_size"] * config["embedding_dim"] / 200 * (1.5 if is_other else 1)
    stages = {"prefetch": scale * (0.3 + 4 * rate), "lookup": scale}
    stages["lookup"] *= 1.6 if index == 7 and left < 1 else 1
    stages["prefetch"] *= 0.6 if index in (6, 10, 20) and left < 20 else 1
    tonight = rng.lognormvariate(0, 0.015)
    samples = {
        stage: [time * tonight * (0.99 + 0.02 * rng.random()) for _ in range(5)]
        for stage, time in stages.items()
    }
    return common | {
        "workload": {"hash": "w2" if is_other else "w1", "batches": 1, "indices": lookups},
        "time_us": {"samples": [sum(pair) for pair in zip(*samples.values())]},
        "stage_time_us": {stage: {"samples": times} for stage, times in samples.items()},
        "traffic": {"lookups": lookups, "misses": int(rate * lookups)},
        "trace": f"traces/{index}.json",
    }


def make_nights(folder, nights, configurations):
    rng = random.Random(1)
    files = []
    for night in range(nights):
        day = datetime.date(2026, 1, 1) + datetime.timedelta(night)
        configs = list(itertools.islice(points(), configurations))
        report = {
            "schema_version": 1,
            "context": {
                "date": f"{day}T02:00:00Z",
                "git_commit": hashlib.sha1(bytes(night)).hexdigest(),
                "cpu": "Made-up CPU",
            },
            "results": [result(c, i, nights - 1 - night, rng) for i, c in enumerate(configs)],
        }
        files.append(folder / str(day) / "results.json")
        (files[-1].parent / "traces").mkdir(parents=True)
        files[-1].write_text(json.dumps(report))
        for index in range(configurations if night == nights - 1 else 21):
            (files[-1].parent / f"traces/{index}.json").write_text("{}")
    return files


if __name__ == "__main__":
    make_nights(pathlib.Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
