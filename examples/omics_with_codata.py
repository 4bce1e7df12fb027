"""Let an earlier study guide a forest over many features, and check honestly that it helps."""

from gpuforest import CoDataForestClassifier, StableFeatureSelector, datasets, evaluate

X, y, codata = datasets.make_codata(100, n_features=2000, random_state=0)
print(codata.head())

model = CoDataForestClassifier(codata, relations={"pval": "decreasing"}, random_state=0)
print(evaluate(model, X, y).loc[["auc", "brier"]])
print(model.fit(X, y).summary())
print(StableFeatureSelector(model).fit(X, y).table().head(10))
