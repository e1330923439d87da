"""Write model files, with what they predict, into a new folder. Never rewrite a released one.

python tests/saved/write.py FOLDER [FUNCTION OF saved_models.py ...]
"""

import json
import sys
import warnings
from pathlib import Path

import gamboost as gb

sys.path.insert(0, str(Path(__file__).parents[1]))
import saved_models

warnings.simplefilter("ignore", gb.GamboostWarning)
folder, data = Path(__file__).with_name(sys.argv[1]), saved_models.table()
folder.mkdir()
data.to_json(folder / "simulated.json", orient="table", index=False)

expected = {}
for kinds in sys.argv[2:] or [
    "of_every_kind",
    "of_rarer_kinds",
    "since_format_2",
    "since_format_3",
]:
    for name, model in getattr(saved_models, kinds)(data).items():
        model.save(folder / f"{name}.gamboost")
        expected[name] = {
            "terms": model.terms,
            "predicted": saved_models.predicted(name, model, data),
            "earlier": saved_models.predicted(name, model[2], data),
            "further": saved_models.further(model).risk()[-1],
            "summary": repr(model.summary()),
        }
        if kinds == "with_changed_conventions":
            expected[name]["going on"] = saved_models.going_on(model, data)
(folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
