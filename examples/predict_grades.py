"""Predict a graded outcome from a table with text columns and gaps."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from gpuforest import OrdinalForestClassifier, datasets, metrics

STAGES = ["none", "mild", "moderate", "severe"]

values, classes = datasets.make_ordinal(600, n_features=6, n_classes=4, random_state=0)
patients = pd.DataFrame(values, columns=["age", "pressure", "glucose", "weight", "pulse", "smoker"])
patients["smoker"] = np.where(patients["smoker"] > 0, "yes", "no")
patients.loc[::7, "glucose"] = np.nan
stage = np.array(STAGES)[classes]
X_train, X_test, y_train, y_test = train_test_split(patients, stage, random_state=0)

model = OrdinalForestClassifier(class_order=STAGES, random_state=0).fit(X_train, y_train)
print(model.summary())
print(f"\nTest linear kappa: {model.score(X_test, y_test):.3f}")

# Rows are true stages and columns are predictions: grading too low costs three times as much as grading too high.
steps = np.arange(4)[:, None] - np.arange(4)
cautious = model.predict(X_test, objective=np.where(steps > 0, 3 * steps, -steps))
print(metrics.confusion_matrix(y_test, cautious, class_order=STAGES))
