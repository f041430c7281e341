"""The SQLite and PostgreSQL backends. The four stores, and their SQL, are the same for both.

Nothing is imported here: a served backend starts again after every kill, and needs only one driver.
"""
