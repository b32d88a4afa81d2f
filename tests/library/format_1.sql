PRAGMA application_id = 1178882892;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE forecasts (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    saved TEXT NOT NULL,
    note TEXT NOT NULL,
    target TEXT NOT NULL,
    level REAL NOT NULL,
    assumed TEXT NOT NULL,
    FOREIGN KEY (name, version) REFERENCES models ON DELETE CASCADE
);
INSERT INTO "forecasts" VALUES(1,'sales',1,'2027-01-04T20:00:00+00:00','','sales',0.9,'{"price": [3, 4]}');
CREATE TABLE models (
    name TEXT NOT NULL REFERENCES names,
    version INTEGER NOT NULL,
    saved TEXT NOT NULL,
    note TEXT NOT NULL,
    outputs TEXT NOT NULL,
    factors TEXT NOT NULL,
    rule_count INTEGER NOT NULL,
    error REAL,
    rules TEXT NOT NULL,
    PRIMARY KEY (name, version)
);
INSERT INTO "models" VALUES('цена',1,'2027-01-04T20:14:35+00:00','a note','["y"]','["x"]',1,0.25,'ABOUT validation_error = 0.25

INPUT x
OUTPUT y

ALWAYS y = 2 * x
');
INSERT INTO "models" VALUES('цена',3,'2027-01-04T20:14:35+00:00','a note','["y"]','["x"]',1,0.25,'ABOUT validation_error = 0.25

INPUT x
OUTPUT y

ALWAYS y = 4 * x
');
INSERT INTO "models" VALUES('sales',1,'2027-01-04T20:14:35+00:00','','["sales"]','["sales"]',1,NULL,'OUTPUT sales AS change

ALWAYS sales = 2
');
CREATE TABLE names (
    name TEXT PRIMARY KEY,
    last_version INTEGER NOT NULL
);
INSERT INTO "names" VALUES('цена',3);
INSERT INTO "names" VALUES('sales',1);
CREATE TABLE steps (
    forecast INTEGER NOT NULL REFERENCES forecasts ON DELETE CASCADE,
    step INTEGER NOT NULL,
    period TEXT NOT NULL,
    value REAL,
    lower REAL,
    upper REAL,
    PRIMARY KEY (forecast, step)
);
INSERT INTO "steps" VALUES(1,1,'2007',16.0,15.0,17.0);
INSERT INTO "steps" VALUES(1,2,'2008',18.0,16.5,19.5);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('forecasts',1);
COMMIT;
