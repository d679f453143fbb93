"""The application's database: where it is, its connections and transactions, and receipts."""
