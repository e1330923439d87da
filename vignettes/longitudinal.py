"""How has life expectancy risen, and how much do countries differ in their level and their pace?

The data are Gapminder's: 142 countries, every five years from 1952 to 2007. See data/README.md for
the credits.
"""

import pandas as pd
from common import command_line, save, show

import gamboost as gb

options = command_line(__doc__).parse_args()

# A longitudinal table has a row for each subject and time. Counting time from the middle of the
# study makes a country's intercept its level there, and its slope is then per decade.
life = gb.datasets.load("gapminder")
life["decade"] = (life["year"] - 1980) / 10
show("The first rows", life.head(3))
names = {"gdpPercap": "Income per head", "pop": "Population", "decade": "decade"}

# Without covariates, two variances say where the variation lies: between countries, or within one.
alone = gb.gamboost("lifeExp ~ (1 | country)", life).variance_components()
show("Countries alone", alone)

# The covariates may have curves. Each country has its own level and its own trend, and the two
# may be correlated. The continent is constant within a country, and is judged as such.
model = gb.gamboost(
    "lifeExp ~ bbs(year) + bbs(log(gdpPercap)) + bols(continent) + (1 + decade | country)", life
).tune()
show("The tuned model", model.summary())
components = model.variance_components()
show("What is left between countries, in years", components)
show("Each continent against Africa, in years", model.contrast("continent"))
save(model.plot(center=True, labels=names), options.figures / "effects.png")

slopes = model.effect("country").query("coefficient == 'decade'").sort_values("effect")
show("The slowest and the quickest, in years per decade", slopes.iloc[[0, 1, -2, -1]].round(2))

# The same row is known far better in a country that the model has seen than in a new one.
row = life.query("country == 'Peru' and year == 2007")
rows = pd.concat({"Peru": row, "a new country": row.assign(country="new")})
show("Life expectancy in 2007", model.distribution(rows).to_frame().round(1))

# Default folds hold out whole countries, so this is the error for a new one.
show("Held-out countries", model.evaluate(seed=1))
