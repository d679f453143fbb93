"""Create a product variant and its inventory item, and link them. Each step uses earlier results.

The link needs no compensation, since deleting the variant removes its link too.

    python examples/product_variant.py

It runs in memory, unless AXIL_URL names a store.
"""

import asyncio
import os
from dataclasses import dataclass

import axil
from axil import Context, Reject, compensate, saga, step


@dataclass(frozen=True)
class Draft:
    sku: str
    title: str
    location: str = "main"


@dataclass(frozen=True)
class Variant:
    id: str
    sku: str


@dataclass(frozen=True)
class InventoryItem:
    id: str
    location: str


@saga("create-variant")
class CreateVariant:
    def __init__(self, catalog: "Catalog", inventory: "Inventory") -> None:
        self.catalog, self.inventory = catalog, inventory

    # The ids come from the run, so a compensation knows them even if its step never answered.

    @step("create-variant")
    async def variant(self, draft: Draft, ctx: Context) -> Variant:
        return await self.catalog.create(f"variant-{ctx.run_id}", draft.sku)

    @step("create-inventory-item")
    async def stock(self, draft: Draft, variant: Variant) -> InventoryItem:
        return await self.inventory.create(f"item-{variant.id}", draft.location)

    @step("link")
    async def link(self, variant: Variant, stock: InventoryItem) -> None:
        await self.catalog.link(variant.id, stock.id)

    @compensate(variant, always=True)
    async def delete_variant(self, ctx: Context) -> None:
        await self.catalog.delete(f"variant-{ctx.run_id}")

    @compensate(stock, always=True)
    async def delete_item(self, variant: Variant) -> None:
        await self.inventory.delete(f"item-{variant.id}")


# Fakes of the other services. Repeating any call changes nothing.


class Catalog:
    def __init__(self) -> None:
        self.variants: dict[str, Variant] = {}
        self.links: dict[str, str] = {}

    async def create(self, id: str, sku: str) -> Variant:
        return self.variants.setdefault(id, Variant(id, sku))

    async def link(self, variant_id: str, item_id: str) -> None:
        if variant_id not in self.variants:
            raise Reject("no such variant")
        self.links[variant_id] = item_id

    async def delete(self, id: str) -> None:
        self.variants.pop(id, None)
        self.links.pop(id, None)


class Inventory:
    def __init__(self) -> None:
        self.items: dict[str, InventoryItem] = {}

    async def create(self, id: str, location: str) -> InventoryItem:
        if location != "main":
            raise Reject(f"no warehouse at {location}")
        return self.items.setdefault(id, InventoryItem(id, location))

    async def delete(self, id: str) -> None:
        self.items.pop(id, None)


def make() -> CreateVariant:
    return CreateVariant(Catalog(), Inventory())


async def main() -> None:
    service = make()
    async with axil.connect(os.getenv("AXIL_URL") or "memory://", services=[service]) as runtime:
        for draft in (Draft("shirt-s", "Small shirt"), Draft("shirt-m", "Medium shirt", "north")):
            run = await runtime.wait(await runtime.start(CreateVariant, draft))
            print(f"{draft.sku}: {run.status}", *([f"({run.error.message})"] if run.error else []))
    print("variants:", [variant.sku for variant in service.catalog.variants.values()])
    print(f"inventory items: {len(service.inventory.items)}, links: {len(service.catalog.links)}")


if __name__ == "__main__":
    asyncio.run(main())
