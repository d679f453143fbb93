"""Orders against services that misbehave, on workers that are killed, with an audit of the books.

python -m benchmarks.orders --seed 1 --orders 2000
"""
