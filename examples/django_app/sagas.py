"""Steps that use the ORM are `def`, and `@transaction` wraps each in Django's `atomic()`."""

import logging

from axil import Context, Reject, compensate, retry, saga, step, transaction
from examples.django_app.models import Booking, Hold

logger = logging.getLogger("bookings")


class Cards:
    """Stands in for a payment provider's client."""

    def charge(self, booking_id: str, card: str, *, key: str) -> str:
        if card == "declined":
            raise Reject("the card was declined")
        return f"charge-{booking_id}"

    def refund_if_charged(self, charge_key: str) -> None:
        logger.info("Refunded the charge with the key %s, if there is one", charge_key)


@saga("book")
class Book:
    def __init__(self, cards: Cards) -> None:
        self.cards = cards

    @step("hold-seat")
    @transaction
    def hold(self, booking_id: str) -> str:
        """Returns the card, so that the next step needs no connection."""
        booking = Booking.objects.get(id=booking_id)
        _, free = Hold.objects.get_or_create(seat=booking.seat, defaults={"booking": booking})
        if not free:
            raise Reject("the seat is taken")
        return booking.card

    @step("charge-card")
    @retry(attempts=3)
    def charge(self, booking_id: str, hold: str, ctx: Context) -> str:
        return self.cards.charge(booking_id, hold, key=ctx.idempotency_key)

    @step("confirm")
    @transaction
    def confirm(self, booking_id: str) -> None:
        Booking.objects.filter(id=booking_id).update(confirmed=True)

    @compensate(hold)
    @transaction
    def release(self, booking_id: str) -> None:
        Hold.objects.filter(booking_id=booking_id).delete()
        Booking.objects.filter(id=booking_id).update(confirmed=False)

    @compensate(charge, always=True)
    def refund(self, ctx: Context) -> None:
        """The step's key finds the charge even if the provider's answer was lost."""
        self.cards.refund_if_charged(ctx.step_key)
