-- A ledger of format 1, as `sqlite3 budget.sqlite3 .dump` shows one. Every release must read it.
PRAGMA user_version = 1;
CREATE TABLE spent (server TEXT, until_s REAL, dollars REAL NOT NULL,
        PRIMARY KEY (server, until_s)) WITHOUT ROWID;
INSERT INTO spent VALUES('other',1800000576.0,4.0);
INSERT INTO spent VALUES('shop',1799800128.0,3.0);
INSERT INTO spent VALUES('shop',1800000576.0,1.25);
CREATE TABLE reserved (id TEXT PRIMARY KEY, server TEXT NOT NULL,
        expires_s REAL NOT NULL, dollars REAL NOT NULL);
INSERT INTO reserved VALUES('0c5e2f6a9b1d4e7f8a3b6c9d2e5f8a1b','shop',1800000192.0,0.5);
