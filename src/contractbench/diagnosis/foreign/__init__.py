"""Values, deadlines and near copies in text that no task wrote, for the audit and the guard."""
