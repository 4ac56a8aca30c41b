"""params.yaml as typed sections. Unknown keys and values out of range are refused."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from pipeline.errors import UserError, suggest, unknown

Item = TypeVar("Item")


def _without_repeats(items: list[Item]) -> list[Item]:
    if len(set(items)) < len(items):
        raise ValueError("should not repeat an entry")
    return items


# Names become folders and stage names, so they hold nothing that a shell or a path would act on.
Name = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")]
Distinct = Annotated[list[Item], Field(min_length=1), AfterValidator(_without_repeats)]
Share = Annotated[float, Field(gt=0, lt=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Demo(Section):
    seed: NonNegativeInt
    clips: Annotated[int, Field(ge=24, le=20_000)]


class Dataset(Section):
    format: Literal["vatex", "msrvtt", "activitynet"]
    captions: str
    videos: str
    missing_clips: Literal["count", "ignore", "download"] = "count"


class Mining(Section):
    model: str


class Filter(Section):
    lexicon: str
    min_uses: PositiveInt
    min_actions: PositiveInt


class Download(Section):
    workers: Annotated[int, Field(ge=1, le=64)]
    pause_seconds: NonNegativeFloat
    retries: Annotated[int, Field(ge=0, le=20)]


class Text(Section):
    encoder: str


class TaskBase(Section):
    seed: NonNegativeInt = 0
    validation: Share = 0.1
    action_only_ratio: PositiveFloat | None = 1.0


class SeenCompositions(TaskBase):
    kind: Literal["seen_compositions"]
    datasets: Distinct[Name]
    labelled: Distinct[Annotated[float, Field(gt=0, le=1)]]
    test: Share = 0.2
    action_only_ratio: PositiveFloat | None = None

    @model_validator(mode="after")
    def _leaves_training_rows(self) -> Self:
        if self.test + self.validation >= 1:
            raise ValueError("test and validation should add up to less than 1")
        return self


class UnseenCompositions(TaskBase):
    kind: Literal["unseen_compositions"]
    datasets: Distinct[Name]


class UnseenDomains(TaskBase):
    kind: Literal["unseen_domains"]
    source: Distinct[Name]
    target: Distinct[Name]

    @property
    def datasets(self) -> list[str]:
        return self.source + self.target

    @model_validator(mode="after")
    def _domains_differ(self) -> Self:
        if set(self.source) & set(self.target):
            raise ValueError("source and target should have no dataset in common")
        return self


Task = SeenCompositions | UnseenCompositions | UnseenDomains


class Model(Section):
    width: Annotated[int, Field(ge=1, le=4096)]
    heads: PositiveInt
    dropout: Annotated[float, Field(ge=0, lt=1)]
    inputs: Literal["standardised", "raw"]

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) should be a multiple of heads ({self.heads})")
        return self


class Learning(Section):
    """What both phases of training share."""

    seeds: Distinct[NonNegativeInt]
    batch_size: PositiveInt
    margin: PositiveFloat
    weight_decay: NonNegativeFloat
    shuffle_features: bool


class Phase(Section):
    epochs: NonNegativeInt
    learning_rate: PositiveFloat


class Warmup(Phase):
    action_only: bool


class Train(Phase):
    epochs: PositiveInt
    methods: Distinct[Name]


class PseudoLabels(Section):
    ranks: Literal["mean", "sum"]


class Evaluation(Section):
    resamples: Annotated[int, Field(ge=100, le=100_000)]
    confidence: Share


class Params(Section):
    smoothing: Annotated[float, Field(alias="lambda", ge=0, le=1)]
    tau: Annotated[float, Field(ge=0, le=1)]
    k: PositiveInt
    demo: dict[Name, Demo]
    datasets: Annotated[dict[Name, Dataset], Field(min_length=1)]
    mining: Mining
    filter: Filter
    download: Download
    # Each kind of stream declares and checks its own settings.
    streams: Annotated[dict[Name, dict[str, Any]], Field(min_length=1)]
    text: Text
    tasks: Annotated[dict[Name, Annotated[Task, Field(discriminator="kind")]], Field(min_length=1)]
    model: Model
    learning: Learning
    warmup: Warmup
    train: Train
    pseudo_labels: PseudoLabels
    evaluation: Evaluation


Schema = TypeVar("Schema", bound=Section)


def read_yaml(path: Path) -> Any:
    """As YAML 1.2, like DVC: `1e-4` is a number, and `on` and `off` are words."""
    try:
        return YAML(typ="safe", pure=True).load(path)
    except (OSError, YAMLError) as error:
        raise UserError(f"Cannot read {path}: {error}") from error


def parse(schema: type[Schema], values: object, source: str, *under: str) -> Schema:
    """Checks `values`, found in the file `source` under those keys, and lists every fault."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            key = ".".join(map(str, (*under, *fault["loc"])))
            if fault["type"] == "extra_forbidden":
                hint = suggest(str(fault["loc"][-1]), _keys(Section)) or " Remove it."
                advice = f"there is no such setting.{hint}"
            elif fault["type"] == "missing":
                advice = "this setting is missing. Add it."
            else:
                found = "" if isinstance(fault["input"], dict) else f" (found {fault['input']!r})"
                advice = fault["msg"].removeprefix("Value error, ") + found + "."
            faults.append(f"\n  {key}: {advice}")
        raise UserError(f"Mend {source}:{''.join(faults)}") from error


def _keys(schema: type[Section]) -> Iterator[str]:
    yield from (field.alias or name for name, field in schema.model_fields.items())
    for subclass in schema.__subclasses__():
        yield from _keys(subclass)


def load_params(path: Path = Path("params.yaml")) -> Params:
    params = parse(Params, read_yaml(path), str(path))
    for name, task in params.tasks.items():
        for dataset in task.datasets:
            if dataset not in params.datasets:
                raise unknown(f"The datasets of tasks.{name}", dataset, params.datasets)
    return params
