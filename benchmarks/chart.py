"""Draws the chart of the performance page from that page's own table of throughput."""

from pathlib import Path

from matplotlib import pyplot

DOCS = Path(__file__).parents[1] / "docs"
STORES, LANES = ("SQLite", "PostgreSQL", "Memory"), ("1", "100")


def rates() -> dict[tuple[str, str], dict[str, int]]:
    """By store and lanes, each contender's runs a second."""
    found: dict[tuple[str, str], dict[str, int]] = {}
    for line in (DOCS / "performance.md").read_text("utf-8").splitlines():
        match [cell.strip(" *") for cell in line.strip("|").split("|")]:
            case [store, lanes, contender, rate, _, _, _] if store in STORES:
                found.setdefault((store, lanes), {})[contender] = int(rate.replace(",", ""))
    return found


def main() -> None:
    found = rates()
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "axil"})
    heights = [len(found[store, "1"]) for store in STORES]
    figure, grid = pyplot.subplots(
        3, 2, figsize=(9, 5.4), sharex=True, sharey="row", height_ratios=heights, layout="tight"
    )
    for store, row in zip(STORES, grid, strict=True):
        for lanes, axes in zip(LANES, row, strict=True):
            bars = found[store, lanes]
            colours = ["#2563eb" if name.startswith("axil") else "#9ca3af" for name in bars]
            drawn = axes.barh(list(bars), list(bars.values()), color=colours)
            axes.bar_label(drawn, fmt="{:,.0f}", padding=3)
            axes.set_title(f"{store}, {lanes} at once", loc="left", fontsize=10, weight="bold")
            axes.spines[["top", "right", "bottom"]].set_visible(False)
            axes.set_xticks([])
            axes.margins(x=0.15)
        row[0].invert_yaxis()
    figure.supxlabel("Runs a second", fontsize=10)
    figure.savefig(DOCS / "images/throughput.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
