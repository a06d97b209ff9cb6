"""The figures that a result has beside its score, and how each is printed."""

from pydantic import BaseModel


def shown(figure: object, form: str = ".3f") -> str:
    return format(figure, form) if isinstance(figure, int | float) else "undefined"


class Figure(BaseModel):
    """An estimate: its `value`, 95% `ci` and one-tailed `p_value`, each null if it is undefined."""

    value: float | None
    ci: tuple[float, float] | None = None
    p_value: float | None = None

    def line(self, form: str = "z.3f") -> str:
        interval = f" ({self.ci[0]:{form}} to {self.ci[1]:{form}})" if self.ci else ""
        return shown(self.value, form) + interval


class Condition(BaseModel):
    """The score within one condition, as `--by` asks for.

    Attributes:
        column, level: The column, and its value in this condition.
        score, ci, p_value: As in a `Score`; null if the condition has too few stimuli.
        n_stimuli, n_subjects: What the condition has.
    """

    column: str
    level: str
    score: float | None
    ci: tuple[float, float] | None = None
    p_value: float | None = None
    n_stimuli: int
    n_subjects: int | None = None

    def __str__(self) -> str:
        subjects = f", {self.n_subjects:,} subjects" if self.n_subjects else ""
        figure = Figure(value=self.score, ci=self.ci).line()
        return f"{self.column} = {self.level}: {figure}; {self.n_stimuli:,} stimuli{subjects}"


class Effect(BaseModel):
    """How far one level of a factor moves the model's answers, and how far it moves people's.

    Attributes:
        factor, level, reference: The effect is the mean at `level` less that at `reference`.
        within: The condition to which it is limited, if any.
        model, people: Each a `Figure` on its own scale, whose `p_value` is two-tailed.
    """

    factor: str
    level: str
    reference: str
    within: str | None = None
    model: Figure
    people: Figure

    def __str__(self) -> str:
        where = f", in {self.within}" if self.within else ""
        sides = f"model {self.model.line('+z.3f')}, people {self.people.line('+z.3f')}"
        return f"{self.level} - {self.reference}{where}: {sides}"


class SubjectDifference(BaseModel):
    """Whether a model fits one kind of subjects better than another.

    Attributes:
        column, level, reference: The difference is that of `level` less `reference`.
        difference, ci: Between the means of single subjects' scores, with the 95% interval.
        p_value: Two-tailed, and multiplied by the number of such tests for the column.
    """

    column: str
    level: str
    reference: str
    difference: float
    ci: tuple[float, float]
    p_value: float

    def __str__(self) -> str:
        figure = Figure(value=self.difference, ci=self.ci).line("+z.3f")
        return (
            f"{self.column}: {self.level} - {self.reference}, subject by subject: {figure}; "
            f"two-tailed p = {self.p_value:.2g}"
        )
