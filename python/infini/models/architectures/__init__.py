"""The networks and their configs. They import `loading`, and nothing that schedules steps."""
