"""What `axil demo` shows: a saga (`shop`), its `worker`, and the `walkthrough` on a `display`.

With `--ui` it shows the dashboard, on the `traffic` of some `samples`.
"""
