"""Classify scikit-learn's digits on the simulated circuit, and draw some with their responses."""

import sys

from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from ramscan.golden import RamClassifier
from ramscan.sim import verify

X, X_test, y, y_test = train_test_split(*load_digits(return_X_y=True), random_state=0)
classifier = RamClassifier(shape=(8, 8)).fit(X, y)
run = verify(classifier, X_test)
print(f"Accuracy of the circuit: {(classifier.classes_[run.winners] == y_test).mean():.1%}")

figure = Figure((9, 2.2), layout="constrained")
for index, (image_axes, bar_axes) in enumerate(figure.subplots(2, 8).T):
    responses, winner = run.responses[index], run.winners[index]
    image_axes.imshow(X_test[index].reshape(8, 8), "gray_r")
    image_axes.set(xticks=[], yticks=[])
    colours = ["C1" if label == winner else "silver" for label in range(10)]
    bar_axes.bar(range(10), responses - responses.min(), color=colours)
    bar_axes.set(xticks=[winner], yticks=[], frame_on=False)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "digits.png", dpi=80)
