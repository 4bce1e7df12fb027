"""A batch job: measure the back ends, fit the published method with a checkpoint, and leave a model file.

Kill it and start it again, and it ends with the same model.
"""

from gpuforest import OrdinalForestClassifier, datasets, load, throughput
from gpuforest.backends import BACKENDS, why_unavailable

X, y = datasets.make_ordinal(400, random_state=0)

speeds = {name: throughput.measure(X, y, name, seconds=0.5) for name in BACKENDS if not why_unavailable(name)}
for name, speed in speeds.items():
    print(f"{name}: {speed:,.0f} trees a second")

fastest = max(speeds, key=speeds.get)
model = OrdinalForestClassifier.published(backend=fastest, checkpoint="search.npz", random_state=0, verbose=True)
model.fit(X, y).save("model.gpf")
print(load("model.gpf").summary())
