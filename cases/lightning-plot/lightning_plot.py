"""Plots of dates, made inside training_step."""
import argparse
import matplotlib
matplotlib.use("Agg")
from matplotlib import dates, pyplot
import numpy
import pandas
import torch
import pytorch_lightning as lightning

p = argparse.ArgumentParser()
p.add_argument("--ncols", type=int, default=4)
p.add_argument("--steps", type=int, default=40)
p.add_argument("--workers", type=int, default=2)
p.add_argument("--date2num", action="store_true")
p.add_argument("--no-plot", action="store_true")
a = p.parse_args()


def draw():
    figure, panels = pyplot.subplots(ncols=a.ncols)
    when = pandas.date_range("2020-01-01", periods=16, freq="30min")
    if a.date2num:
        when = dates.date2num(when)
    for panel in panels:
        panel.plot(when, numpy.ones(16))
    pyplot.close(figure)


class Fit(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.line = torch.nn.Linear(1, 1)

    def training_step(self, pair, index):
        print("step", index, flush=True)
        loss = torch.nn.functional.mse_loss(self.line(pair[0]), pair[1])
        if not a.no_plot:
            draw()
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


pairs = [(torch.rand(32, 1), torch.rand(32, 1)) for _ in range(a.steps)]
lightning.Trainer(max_epochs=1).fit(Fit(), torch.utils.data.DataLoader(pairs, batch_size=None, num_workers=a.workers))
print("DONE")
