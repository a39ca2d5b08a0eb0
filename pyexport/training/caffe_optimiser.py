"""AdaGrad and RMSProp as Caffe has them, with its delta added after the square root."""

from typing import Any


def caffe_optimiser(keras: Any, square_decay: float | None, learning_rate: float, epsilon: float) -> Any:
    """With no ``square_decay`` it is AdaGrad, which sums the squares."""
    kept, added = (1.0, 1.0) if square_decay is None else (square_decay, 1 - square_decay)

    class CaffeOptimiser(keras.optimizers.Optimizer):  # type: ignore[misc]
        def build(self, variables: list[Any]) -> None:
            super().build(variables)
            self.squares = [self.add_variable_from_reference(each, "squares") for each in variables]

        def update_step(self, gradient: Any, variable: Any, rate: Any) -> None:
            squares = self.squares[self._get_variable_index(variable)]
            self.assign(squares, kept * squares + added * gradient**2)
            self.assign_sub(variable, rate * gradient / (keras.ops.sqrt(squares) + epsilon))

    return CaffeOptimiser(learning_rate)
