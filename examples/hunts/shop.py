"""A toy shop. One function makes every order, and the process keeps growing."""
import os

import heaptally


class Order:
    def __init__(self, number: int) -> None:
        self.number = number
        self.receipt = b"x" * 20_000


class Shop:
    def __init__(self) -> None:
        self.recent: list[Order] = []
        self.retries: dict[int, Order] = {}

    def sell(self, number: int) -> None:
        order = Order(number)
        self.recent = [*self.recent[-499:], order]
        if number % 4 == 0:
            self.retries[number] = order
        if "FIXED" in os.environ:
            self.retries.pop(number - 100, None)


shop = Shop()
for number in range(20_000):
    shop.sell(number)
    if number in (2_000, 19_999):
        heaptally.snapshot("warm" if number == 2_000 else "later")
