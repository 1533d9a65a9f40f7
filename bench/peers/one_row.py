"""Times one row of `wide`, as a dict, through the installed `weft` package. Prints JSON."""

import peer

import weft


def main() -> None:
    options = peer.parser(__doc__).parse_args()
    rows = peer.generated_rows(options.weft, "wide", 65_536)
    columns = {f"id{index}": ids.astype(str) for index, ids in enumerate(rows.ids.T)}
    model = weft.Classifier(
        model="mlp",
        embedding_size=peer.WIDTHS["wide"],
        hidden=[256, 128],
        epochs=1,
        preset="fast",
        ensemble=1,
        auto_cross=0,
        backend=options.device,
        threads=options.threads,
    ).fit(columns, rows.labels)
    dicts = [{name: str(ids[row]) for name, ids in columns.items()} for row in range(4096)]
    contender = peer.Contender(
        "Weft", "a dict, from Python", 1, lambda i: model.predict_proba(dicts[i % len(dicts)])
    )
    options.turns = False
    peer.compete([contender], options)


if __name__ == "__main__":
    main()
