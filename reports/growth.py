"""Shows how a store's size and the time of a turn grow with a conversation."""

from pathlib import Path

from statecert.reports.files import as_json, write_atomically
from statecert.reports.growth_data import Growth
from statecert.reports.ownership import Kind, check_replaceable
from statecert.reports.plot import logarithmic_plot
from statecert.reports.redaction import redacted
from statecert.reports.templating import render
from statecert.reports.text import printable

_FILES: tuple[Kind, ...] = ("growth.json", "growth.html")


def size(count: float) -> str:
    scale, unit = next((one for one in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")) if count >= one[0]), (1, "B"))
    return f"{round(count / scale, 1):g} {unit}"


def milliseconds(count: float) -> str:
    return f"{round(count, 1):g} ms"


def show_growth(growth: Growth) -> str:
    blocks = []
    for store in redacted(growth).stores:
        rows = [("turns", f"size of its {store.kept_in}", "time of a turn")]
        rows += [(f"{one.turns:,}", size(one.bytes), milliseconds(1000 * one.seconds)) for one in store.points]
        blocks.append("\n".join([store.name, *(f"{turns:>9}{held:>29}{time:>17}" for turns, held, time in rows)]))
    return printable("\n\n".join([*blocks, *growth.notes]))


def check_growth_folder(folder: Path) -> None:
    for name in _FILES:
        check_replaceable(folder / name, name)


def write_growth(growth: Growth, folder: Path) -> None:
    check_growth_folder(folder)
    growth = redacted(growth)
    sizes = [(store.name, [(one.turns, one.bytes) for one in store.points]) for store in growth.stores]
    times = [(store.name, [(one.turns, 1000 * one.seconds) for one in store.points]) for store in growth.stores]
    plots = {"Size": logarithmic_plot(sizes, size), "Time of a turn": logarithmic_plot(times, milliseconds)}
    page = render("growth.html.j2", growth=growth, plots=plots, size=size, milliseconds=milliseconds)
    write_atomically(folder / "growth.json", as_json(growth))
    write_atomically(folder / "growth.html", page.encode())
