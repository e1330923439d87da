"""No score sees a row that helped to choose its model. All data is simulated."""

import numpy as np
import pandas as pd
import pytest

import gamboost as gb
from gamboost.sklearn import GAMBoostRegressorCV


def noise(rows=80, columns=150):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    return data.assign(y=rng.normal(size=rows))


def reloaded(model, data, folder):
    model.save(folder / "model")
    return gb.load(folder / "model", data)


PROCEDURES = {
    "deselect": lambda model, folds: model.deselect(0.03),
    "cvrisk": lambda model, folds: model.cvrisk(folds, n_jobs=1).model,
    "aic": lambda model, folds: model.aic("gMDL").model,
    "cvrisk, then deselect": lambda model, folds: model.cvrisk(folds).model.deselect(0.03),
    "deselect, then go on": lambda model, folds: model.deselect(0.03)[60],
    "deselect, then update": lambda model, folds: model.deselect(0.03).update(nu=0.2),
}


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("fit", [gb.glmboost, gb.gamboost])
@pytest.mark.parametrize("name", PROCEDURES)
def test_a_prediction_does_not_depend_on_its_own_folds_responses(name, fit, saved, tmp_path):
    data = noise(columns=8)
    data["y"] += 4 * data.x0
    held = np.arange(len(data)) % 4
    folds = np.column_stack([held != k for k in range(4)]) * 1

    def predicted(data):
        model = PROCEDURES[name](fit("y ~ .", data, mstop=30), folds)
        model = reloaded(model, data, tmp_path) if saved else model
        predictions = model.evaluate(folds=folds, n_jobs=1).predictions
        return (model.mstop, model.terms), predictions[held == 0]

    choice, before = predicted(data)
    other_choice, after = predicted(data.assign(y=data.y + (held == 0) * 9 * data.x5))
    assert choice != other_choice
    np.testing.assert_allclose(before, after, atol=1e-9)


def test_terms_that_were_chosen_from_noise_explain_nothing():
    model = gb.glmboost("y ~ .", noise()).deselect(0.03)
    folds = gb.cv(model, "kfold", 5, seed=1)
    assert model.evaluate(noise()).scores["explained"] > 0.3
    assert model.evaluate(folds=folds).scores["explained"] < 0
    risk = model.cvrisk(folds, grid=[0, 5, 100]).to_frame()["risk"]
    assert risk[100] > risk[0]
    assert model.stabsel(q=3, cutoff=0.9, B=10, seed=1).selected == []


def test_the_same_rows_in_another_table_are_still_deselected_in_folds():
    model = gb.glmboost("y ~ .", noise()).deselect(0.03)
    again = model.update(". ~ . + age", data=noise().assign(age=np.arange(80)))
    assert again.evaluate(folds=gb.cv(again, "kfold", 5, seed=1)).scores["explained"] < 0
    assert model.update(data=noise()[["y", *model.terms[1:]]]).terms == model.terms


def test_folds_of_one_row_give_no_partial_likelihood():
    data = noise(12, 1).assign(event=1)
    model = gb.glmboost("Surv(exp(y), event) ~ x0", data, gb.CoxPH(), mstop=5)
    assert model.evaluate(folds=1 - np.eye(12)).scores.isna().all()


def test_folds_repeat_an_estimators_search(tmp_path):
    data = noise(120, 4)
    X, y = data.drop(columns="y"), data.y + 2 * data.x0
    held = np.arange(len(y)) % 3
    folds = np.column_stack([held != k for k in range(3)]) * 1
    models = [
        GAMBoostRegressorCV(interactions=0, random_state=0).fit(X, own).model_
        for own in (y, y + (held == 0) * 9 * data.x3)
    ]
    before, after = (x.evaluate(folds=folds).predictions[held == 0] for x in models)
    np.testing.assert_allclose(before, after, atol=1e-9)


def test_ranks_are_compared_within_folds():
    """A fold with many events starts the others' model low, which pooled ranks would punish."""
    data = noise(120, 1)
    data["event"] = data.y > 0.5
    model = gb.glmboost("event ~ x0", data, mstop=0)
    scores = model.evaluate(folds=gb.cv(model, "kfold", 6, seed=1)).scores
    assert scores["auc"] == pytest.approx(0.5)


def test_episodes_need_their_subjects():
    data = noise(60, 1).assign(id=np.arange(60) // 2, start=np.arange(60) % 2 * 1.0)
    data = data.assign(stop=data.start + np.where(data.start, np.exp(data.y), 1), event=data.start)
    model = gb.glmboost("Surv(start, stop, event) ~ x0", data, gb.CoxPH())
    for call in model.cvrisk, lambda: gb.cv(model), model.update(reproduce="mboost").confint:
        with pytest.raises(ValueError, match="groups="):
            call()
    held = np.asarray(gb.cv(model, "kfold", 3, groups="id", seed=1)) == 0
    np.testing.assert_array_equal(held[::2], held[1::2])
