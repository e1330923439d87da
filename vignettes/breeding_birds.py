"""Where does the yellowhammer breed in France, and what changed between two periods?

The data are from the French Breeding Bird Survey (STOC, Vigie-Nature): 1003 sites, each visited
in two periods. See data/README.md for the credits.
"""

from common import command_line, save, show

import gamboost as gb

options = command_line(__doc__).parse_args()

birds = gb.datasets.load("breeding_birds")
if options.small:
    birds = birds[birds["site"].cat.codes % 2 == 0].copy()
birds["present"] = birds["Emberiza.citrinella"] > 0
show("Share of sites with yellowhammers", birds.groupby("period", observed=True)["present"].mean())

# The species avoids warm regions, so we let the effect of temperature only fall. The other
# covariates are free. The first surface takes up the spatial pattern that they leave, and the
# second its change from the first period to the second. A site's two visits share whatever else
# makes it suit the species, which is a random effect.
model = gb.gamboost(
    """present ~ bmono(temp, constraint = "decreasing") + bbs(precip)
               + bbs(cover_agri) + bbs(sdiv_hab) + bols(cover_water) + bols(cover_wet)
               + bols(period)
               + bspatial(lon, lat, knots = 8) + bspatial(lon, lat, by = period, knots = 8)
               + (1 | site)""",
    birds,
    family=gb.Binomial(),
)
names = {
    "present": "yellowhammer",
    "temp": "Temperature",
    "precip": "Precipitation",
    "cover_agri": "Farmland (%)",
    "cover_water": "Water (%)",
    "cover_wet": "Wetland (%)",
    "sdiv_hab": "Habitat diversity",
    "lon": "Longitude",
    "lat": "Latitude",
}

# Tuning decides which terms stay, and how flexible each is.
best = model.tune()
show("The tuned model", best.summary())
show("How much do sites differ beyond that, in log odds?", best.variance_components())

# Neighbouring sites are nearly the same. So whole blocks are held out, with a buffer of 0.2
# degrees around them, or the model would be rewarded for memorising places.
blocks = gb.spatial_blocks(birds["lon"], birds["lat"], n=8)
folds = gb.cv(
    model, "kfold", B=3 if options.small else 6, groups=blocks,
    coordinates=("lon", "lat"), buffer=0.2, seed=1,
)  # fmt: skip
save(folds.plot(labels=names), options.figures / "folds.png")

# Each fold is tuned again, so that the scores owe nothing to the rows they judge.
evaluation = best.evaluate(folds=folds)
show("How well does it predict in blocks that it has not seen?", evaluation)
save(evaluation.plot(), options.figures / "evaluation.png")

show("The selected terms", best.term_table().round(3))
components = best.varimp(
    {
        "climate": ["temp", "precip"],
        "land use": ["cover_agri", "cover_water", "cover_wet", "sdiv_hab"],
        "space": ["lon", "lat"],
        "time": ["period"],
    }
)
show("Shares by component", components)
save(components.plot(), options.figures / "components.png")

# These effects are log odds. The sites' own come last, sorted.
save(best.plot(center=True, labels=names), options.figures / "effects.png")
curves = best.plot(["temp", "cover_agri", "site"], bands=0.95, labels=names)
save(curves, options.figures / "bands.png")
# Each curve moves one variable, and holds the others at typical values, on a typical site.
curves = best.plot(["temp", "cover_agri"], type="response", labels=names, ylim=(0, 1))
save(curves, options.figures / "probabilities.png")

# The correlogram shows how far the residuals of nearby sites still resemble each other.
diagnostics = best.diagnose(("lon", "lat"), seed=1)
show("What the model leaves", diagnostics)
save(diagnostics.plot(labels=names), options.figures / "diagnostics.png")

late = birds[birds["period"] == "2012-2017"]
predicted = gb.plot_map(
    best.predict(late, type="response"), late["lon"], late["lat"],
    title="2012-2017", labels=names | {"value": "probability of yellowhammer"}, ylim=(0, 1),
)  # fmt: skip
save(predicted, options.figures / "map.png")
save(best.explain(birds.iloc[0]).plot(labels=names), options.figures / "first_site.png")
