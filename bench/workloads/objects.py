"""Classes, dictionaries and strings in pure Python: many small objects, under shallow stacks."""
import collections
import re


class Order:
    def __init__(self, number: int, customer: str, prices: list[float]) -> None:
        self.number, self.customer, self.prices = number, customer, prices

    def describe(self) -> str:
        return f"{self.customer} owes {sum(self.prices):.2f} for order {self.number}"


def make_orders(count: int) -> list[Order]:
    return [Order(i, f"customer{i % 997}", [i % 13 * 0.25 * k for k in range(1, 5)]) for i in range(count)]


def count_words(orders: list[Order]) -> collections.Counter[str]:
    return collections.Counter(word for order in orders for word in re.findall(r"\w+", order.describe()))


print(len(count_words(make_orders(150_000))))
