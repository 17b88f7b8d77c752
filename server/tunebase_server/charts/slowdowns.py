"""The title, labels and rounding that the heatmap and the figure of parameters share."""

from tunebase._display.labels import environment_label, kernel_label
from tunebase_server.analysis.comparable import left_out_note
from tunebase_server.charts.theme import Spec, figure, label
from tunebase_server.storage.reports.kernel_samples import ShapeSample

TIMES = "\N{MULTIPLICATION SIGN}"


def titled(sample: ShapeSample, subject: str, notes: list[str], description: str, body: Spec) -> Spec:
    of = sample.of
    revision = f", revision {of.kernel_hash[:8]}" if of.kernel_hash else ""
    subtitle = [
        environment_label(of.environment.label) + revision,
        *(f"Shown: {note}." for note in [*sample.notes, *notes]),
    ]
    subtitle += left_out_note(sum(each.left_out() for each in sample.compared))
    return figure(f"{label(kernel_label(of.kernel, 50))}: {subject}", subtitle, description, body)


def look_ups(**labels: list[str]) -> list[Spec]:
    """Users' text as Vega parameters. Marks hold indices into them, so that no text is evaluated."""
    return [{"name": name, "value": texts} for name, texts in labels.items()]


def rounded(number: float) -> float:
    return float(f"{number:.4g}")
