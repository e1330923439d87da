"""Where does the yellowhammer breed in France, and what changed between two periods?

The data are from the French Breeding Bird Survey (STOC, Vigie-Nature): 1003 sites, each visited
in two periods. See data/README.md for the credits.
"""

from common import command_line, save, show

import gamboost as gb

options = command_line(__doc__).parse_args()

birds = gb.datasets.load("breeding_birds")
birds["present"] = birds["Emberiza.citrinella"] > 0
show("Share of sites with yellowhammers", birds.groupby("period", observed=True)["present"].mean())

# The species avoids warm regions, so we let the effect of temperature only fall. The other
# covariates are free. The first surface takes up the spatial pattern that they leave, and the
# second its change from the first period to the second.
model = gb.gamboost(
    """present ~ bmono(temp, constraint = "decreasing") + bbs(precip)
               + bbs(cover_agri) + bbs(sdiv_hab) + bols(cover_water) + bols(cover_wet)
               + bols(period)
               + bspatial(lon, lat, knots = 8) + bspatial(lon, lat, by = period, knots = 8)""",
    birds,
    family=gb.Binomial(),
    nu=0.3,
    mstop=300 if options.small else 1000,
)

# The number of iterations decides how flexible the fit is. A site's two rows are nearly the
# same, so they must be held out together, or the model would be rewarded for memorising sites.
folds = gb.cv(model, type="kfold", B=3 if options.small else 10, groups="site", seed=1)
tuning = model.cvrisk(folds, extend=True)
show("Cross-validation", tuning)
save(tuning.plot(), options.figures / "cvrisk.png")

best = tuning.model
show("The tuned model", best.summary())

# Binomial() works on the half-logit scale, as in mboost: double a coefficient for log odds.
show("Coefficients of the period", best.coef("bols(period)")["bols(period)"])
save(best.varimp().plot(), options.figures / "importance.png")
save(best.plot(), options.figures / "effects.png")

birds["predicted"] = best.predict(birds, type="response")
show(
    "Observed and predicted",
    birds.groupby("period", observed=True)[["present", "predicted"]].mean(),
)
show("What makes up the first site's prediction", best.explain(birds.iloc[0]))
