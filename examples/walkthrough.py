"""From a data frame to predictions, embeddings, a saved model and a benchmark."""

import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_score, train_test_split

import weft

# Some users like an item more than others do, and nobody likes a high price.
draw = np.random.default_rng(0)
user, item = draw.integers(200, size=6000), draw.integers(30, size=6000)
price = draw.lognormal(size=6000)
score = draw.normal(size=200)[user] + draw.normal(size=30)[item] - np.log(price)
rows = pd.DataFrame({"user_id": user, "item": [f"item {i}" for i in item], "price": price})
bought = pd.Series(score + draw.logistic(size=6000) / 2 > 0, name="bought")
train, test, train_bought, test_bought = train_test_split(rows, bought, random_state=0)

model = weft.Classifier(hidden=[32], epochs=5, verbose=True).fit(train, train_bought)
print(model.evaluate(test, test_bought))
print(model.predict_proba(test.head(3)))
print(cross_val_score(model.set_params(verbose=False), rows, bought, cv=2, scoring="roc_auc"))

items = model.embeddings("item")
print(pd.DataFrame(items.vectors, index=items.ids).iloc[:3, :4])

model.save("shop.safetensors")  # `weft predict` and the C API read this file too.
print(weft.load("shop.safetensors").predict(test.head(3)))
model.export_onnx("shop.onnx")

results = weft.bench(
    workload="tabular", backends="cpu", batch_size=[32, 256], samples=9999, steps=9
)
print(pd.DataFrame(results)[["backend", "batch_size", "samples_per_second"]])
