"""Schema 2, as it concerns accounts."""

SQL = """
CREATE TABLE sign_outs (session TEXT PRIMARY KEY, expires TIMESTAMP);
CREATE TABLE invitations (name TEXT, role TEXT, secret_hash TEXT PRIMARY KEY, expires TIMESTAMP);
CREATE TABLE backgrounds (name TEXT PRIMARY KEY, profession TEXT, specialty TEXT, years_in_practice INTEGER);
"""
