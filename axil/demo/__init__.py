"""`axil demo` runs the saga in `shop` on a `worker`, and prints a `walkthrough` of it.

With `--ui` it shows the dashboard, on the `traffic` of some `samples`.
"""
