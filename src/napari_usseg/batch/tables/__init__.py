"""The tables in which users give prompts, frames and scales."""
