"""Tables with each kind of weight."""

import numpy as np
import pandas as pd


def titanic_counts():
    """The Titanic's 2,201 people as 32 rows, as in R's `Titanic` (Dawson, 1995)."""
    levels = {
        "Survived": ["No", "Yes"],
        "Age": ["Child", "Adult"],
        "Sex": ["Male", "Female"],
        "Class": ["1st", "2nd", "3rd", "Crew"],
    }
    frame = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    died = [0, 0, 35, 0, 0, 0, 17, 0, 118, 154, 387, 670, 4, 13, 89, 3]
    lived = [5, 11, 13, 0, 1, 13, 14, 0, 57, 14, 75, 192, 140, 80, 76, 20]
    return frame.assign(Freq=died + lived)


def written_out(counts):
    return counts.loc[counts.index.repeat(counts.Freq)].drop(columns="Freq")


def survey(rows=900):
    """Made-up respondents, who each represent some 4,000 people. `y` depends on age."""
    random = np.random.default_rng(0)
    age = random.integers(18, 80, rows)
    return pd.DataFrame(
        {
            "age": age,
            "region": random.choice(list("NESW"), rows),
            "rooms": random.integers(1, 7, rows),
            "w": random.lognormal(8.2, 0.5, rows),
            "y": np.where(random.random(rows) < np.where(age > 50, 0.7, 0.25), "yes", "no"),
        }
    )
