"""A small table, and the ways in which people save it."""

from pathlib import Path

import numpy as np
import pandas as pd

from evohtm.data.loading import load_dataset

LABELS = ["NA", "007", "7", "été"]


def clean(rows=60):
    rng = np.random.default_rng(0)
    kinds = np.arange(rows) % 4
    return pd.DataFrame(
        {
            "body size": (kinds * 700 + rng.normal(0, 50, rows)).round(2),
            "ratio": rng.random(rows).round(3),
            "site": rng.choice(["north", "NA", "süd"], rows),
            "kind": np.array(LABELS)[kinds],
        }
    )


def load(content, **settings):
    content = content.to_csv(index=False) if isinstance(content, pd.DataFrame) else content
    Path("table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_dataset({"path": "table.csv", "label": "kind"} | settings, Path())


def with_cell(column, value, row=5):
    table = clean().astype(object)
    table.loc[row, column] = value
    return table


TEXT = clean().to_csv(index=False)
HEADER, BODY = TEXT.split("\n", 1)
VARIANTS = {
    "byte-order mark": "\ufeff" + TEXT,
    "CRLF": TEXT.replace("\n", "\r\n"),
    "tabs": TEXT.replace(",", "\t"),
    "semicolons": TEXT.replace(",", ";"),
    "decimal commas": TEXT.replace(",", ";").replace(".", ","),
    "quoted decimal commas": clean().to_csv(index=False, decimal=","),
    "thousands": clean().assign(**{"body size": clean()["body size"].map("{:,.2f}".format)}).to_csv(index=False),
    "accountants' signs": TEXT.replace("-35.19,", "(35.19),").replace("-26.78,", "26.78-,"),
    "headers": f" Body  Size ,RATIO,Site, Kind\n{BODY}",
    "spaces": TEXT.replace(",", " , "),
    "blank rows": "\n" + TEXT.replace("\n", "\n\n,,,\n", 9) + "\n  \n",
    "title": f"Survey, by kind\nkind,,,\n\n{TEXT}",
    "empty columns": "".join(f",{line},,\n" for line in TEXT.splitlines()),
    "decomposed accents": TEXT.replace("é", "e\u0301", 6),
    "index column": clean().to_csv(),
    "R's row names": HEADER + "\n" + clean().to_csv(header=False),
    "aligned with blanks": clean().rename(columns={"body size": "body_size"}).to_string(index=False),
    "NuPIC's types and flags": f"{HEADER}\nfloat,float,string,string\n,,,C\n{BODY}",
    "units": f"{HEADER}\ng,(share),,\n{BODY}",
    "totals": f"{TEXT}{clean()['body size'].sum():.2f},{clean()['ratio'].sum():.3f},,all\n",
    "notes below": f"{TEXT},,,\nWeighed in May,,,\n,see,,appendix\n",
    "rows without a label": f"{TEXT}1,2,north,\n3,4,north,?\n",
    "ARFF": "% Été\n@relation r\n@attribute 'body size' real\n@attribute ratio real\n@attribute site {north, NA, süd}\n"
    f"@attribute kind string\n@data\n% the rows\n{BODY}",
}
