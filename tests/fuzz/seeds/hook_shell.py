from hook_line import seeds

__all__ = ["seeds"]
