from benchopt import BaseDataset
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier


class Dataset(BaseDataset):
    name = "iris"
    parameters = {"split_seed": list(range(100))}  # noqa: RUF012

    def get_data(self):
        X, y = load_iris(return_X_y=True)
        e = DecisionTreeClassifier(random_state=0).fit(X, y).apply(X)
        split = train_test_split(X, y, e, test_size=0.33, random_state=self.split_seed)
        return {"split": split, "seed": self.split_seed}
