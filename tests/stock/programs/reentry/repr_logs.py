"""An argument of a record logs while it is being formatted."""

import logging

from suite import instrument

STOCK = {"console": ["loading the order", "shipped order 7"]}


class Order:
    number = None

    def __str__(self):
        if self.number is None:
            logging.info("loading the order")
            self.number = 7
        return f"order {self.number}"


logging.basicConfig(level="INFO")
instrument()
logging.info("shipped %s", Order())
