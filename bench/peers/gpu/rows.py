"""The rows of the table. scripts/gpu-targets says which have a target."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Shape:
    """Of the tables and a batch."""

    tables: int
    rows: int
    dim: int
    samples: int
    bag_size: int
    precision: str = "fp32"
    alpha: float = 1.15  # Of the Zipf odds, which 0 makes uniform.
    reuse: float = 0
    warmup_batches: int = 100

    @property
    def indices(self) -> int:
        return self.tables * self.samples * self.bag_size

    def for_rehearsal(self) -> "Shape":
        """Small, but the cache still overflows."""
        tables = min(self.tables, 2)
        return replace(
            self, tables=tables, rows=600, dim=8, samples=20, bag_size=5, warmup_batches=8
        )


@dataclass(frozen=True)
class Groups:
    """Of a select. Its indices are sorted, and name each of the first `distinct` rows."""

    count: int
    rows: int
    columns: int
    indices: int
    distinct: int

    def for_rehearsal(self) -> "Groups":
        return Groups(min(self.count, 3), min(self.rows, 20), 8, 30, min(self.distinct, 12))


@dataclass(frozen=True)
class Row:
    contest: str  # As module:class, so that listing the rows needs no PyTorch.
    size: Shape | Groups
    options: dict[str, object] = field(default_factory=dict)


DEFAULT = Shape(tables=32, rows=100_000, dim=128, samples=512, bag_size=20)
UNIFORM = replace(DEFAULT, alpha=0, reuse=0.1)
CI = Shape(1, 10_000_000, 256, samples=13_107, bag_size=55, precision="fp16", warmup_batches=50)
SELECT = Groups(count=32, rows=4096, columns=512, indices=4096, distinct=1024)
HOT_ROWS = Groups(count=1, rows=10, columns=96, indices=100_000, distinct=10)


def _prefetch(policy: str, shape: Shape = DEFAULT, **options: object) -> Row:
    return Row("prefetch:Prefetch", shape, {"policy": policy, **options})


# Those with a target come first, in case time runs out.
ROWS = {
    "prefetch_lru": _prefetch("lru", trains=True),
    "prefetch_lru_99": _prefetch("lru", trains=True, miss_rate=0.01),
    "select_forward": Row("group_select:Forward", SELECT),
    "select_backward": Row("group_select:Backward", SELECT),
    "select_forward_hot": Row("group_select:Forward", HOT_ROWS),
    "select_backward_hot": Row("group_select:Backward", HOT_ROWS),
    "backward": Row("pooled:Backward", DEFAULT),
    "backward_ci": Row("pooled:Backward", CI),
    "prefetch_lfu": _prefetch("lfu", trains=True),
    "prefetch_direct": _prefetch("direct", trains=False),
    "prefetch_lru_inference": _prefetch("lru", trains=False),
    "prefetch_lru_uniform": _prefetch("lru", UNIFORM, trains=True),
    "forward": Row("pooled:Forward", DEFAULT),
    "forward_ci": Row("pooled:Forward", CI),
}
