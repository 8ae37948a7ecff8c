import numpy as np


def every_output(program, parameters):
    """A program's expression as [..., trial, output], for parameters that go by trial."""
    trials, outputs = np.indices((len(program), program.n_outputs)).reshape(2, -1)
    cases = program.expression(parameters, trials, trials, outputs)
    return cases.reshape((*cases.shape[:-1], len(program), program.n_outputs))
