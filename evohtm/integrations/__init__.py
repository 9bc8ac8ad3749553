"""The optimizer behind the interfaces of other libraries."""
