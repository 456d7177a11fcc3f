-- A profile with schema version 1. Every release must read it, so add to the rows but never change
-- the tables.
PRAGMA application_id = 0x4c474442;
PRAGMA user_version = 1;

CREATE TABLE run (id INTEGER PRIMARY KEY, command TEXT, host TEXT, pid INTEGER, runs INTEGER,
  start_unix_ns INTEGER, duration_ns INTEGER, overhead_ns INTEGER, complete INTEGER);
INSERT INTO run VALUES (0, './game level1', 'box', 100, 1, 1700000000000000000, 20000, 2000, 1);

CREATE TABLE objects (id INTEGER PRIMARY KEY, path TEXT, build_id TEXT);
INSERT INTO objects VALUES (0, '/opt/game', 'aa01'), (1, '/lib/libphys.so', '');

CREATE TABLE functions (id INTEGER PRIMARY KEY, object INTEGER, address INTEGER, name TEXT,
  symbol TEXT, file TEXT, line INTEGER, flags INTEGER, remark TEXT);
INSERT INTO functions VALUES
  (0, 0, 0x1000, 'main', 'main', 'main.c', 1, 0, ''),
  (1, 0, 0x1100, 'frame', 'frame', 'main.c', 10, 1, ''),
  (2, 1, 0x2000, 'step(float)', '_Z4stepf', 'phys.cc', 5, 1, ''),
  (3, 1, 0x2100, 'init', 'init', 'phys.cc', 30, 1, ''),
  (4, 0, 0x1200, 'init', 'init', 'draw.c', 3, 1, ''),
  (5, 0, 0x1300, 'leaf', 'leaf', 'draw.c', 20, 3, ''),
  (6, 0, 0x1400, 'hot', 'hot', 'draw.c', 40, 5, 'muted'),
  (7, 0, 0x1500, 'idle', 'idle', 'main.c', 50, 1, ''),
  (8, 0, 0x1600, 'odd', 'odd', '', 0, 16, 'no instruction can be probed');

CREATE TABLE sites (id INTEGER PRIMARY KEY, function INTEGER, address INTEGER, file TEXT,
  line INTEGER);
INSERT INTO sites VALUES (0, 0, 0x1010, 'main.c', 3), (1, 1, 0x1110, 'main.c', 11),
  (2, 1, 0x1120, 'main.c', 12);

CREATE TABLE threads (id INTEGER PRIMARY KEY, pid INTEGER, tid INTEGER, process_name TEXT,
  name TEXT);
INSERT INTO threads VALUES (0, 100, 100, 'game', 'game'), (1, 100, 101, 'game', 'physics'),
  (2, 200, 200, 'loader', 'loader');

CREATE TABLE nodes (id INTEGER PRIMARY KEY, parent INTEGER, thread INTEGER, function INTEGER,
  site INTEGER, kind INTEGER, calls INTEGER, total_ns INTEGER, self_ns INTEGER,
  raw_total_ns INTEGER, raw_self_ns INTEGER);
INSERT INTO nodes VALUES
  (0, NULL, 0, NULL, NULL, 0, 0, 0, 0, 0, 0),
  (1, 0, 0, 1, 0, 1, 10, 10000, 1000, 12000, 3000),
  (2, 1, 0, 2, 1, 1, 10, 4000, 3000, 4000, 3000),
  (3, 1, 0, 2, 2, 1, 10, 2000, 2000, 2000, 2000),
  (4, 2, 0, 3, NULL, 1, 1, 1000, 1000, 1000, 1000),
  (5, 2, 0, 2, NULL, 2, 7, 0, 0, 0, 0),
  (6, 1, 0, 6, NULL, 1, 500, 3000, 3000, 3000, 3000),
  (7, 6, 0, 5, NULL, 1, 40, 0, 0, 0, 0),
  (8, NULL, 1, NULL, NULL, 0, 0, 0, 0, 0, 0),
  (9, 8, 1, 2, NULL, 1, 2, 9950, 9450, 9950, 9450),
  (10, 8, 1, 2, NULL, 3, 0, 0, 0, 0, 0),
  (11, 10, 1, 3, NULL, 1, 3, 500, 500, 500, 500),
  (12, NULL, 2, NULL, NULL, 0, 0, 0, 0, 0, 0),
  (13, 12, 2, 4, NULL, 1, 1, 50, 50, 50, 50);

CREATE TABLE stats (id INTEGER PRIMARY KEY, function INTEGER, calls INTEGER, sum_ns INTEGER,
  sum_of_squares REAL, min_ns INTEGER, max_ns INTEGER);
-- Nine calls of 500 ns, and one of 5500.
INSERT INTO stats VALUES (0, 1, 10, 10000, 32500000.0, 500, 5500);

CREATE TABLE buckets (id INTEGER PRIMARY KEY, function INTEGER, floor_ns INTEGER, calls INTEGER);
INSERT INTO buckets VALUES (31, 1, 448, 9), (45, 1, 5120, 1);

CREATE TABLE slow_calls (id INTEGER PRIMARY KEY, function INTEGER, node INTEGER, start_ns INTEGER,
  duration_ns INTEGER);
INSERT INTO slow_calls VALUES (0, 1, 1, 100, 500), (2, 1, 1, 7000, 5500);

CREATE TABLE trace (id INTEGER PRIMARY KEY, function INTEGER, thread INTEGER, stack INTEGER,
  depth INTEGER, start_ns INTEGER, duration_ns INTEGER, open INTEGER);
INSERT INTO trace VALUES (0, 1, 0, 0, 0, 100, 700, 0), (1, 2, 1, 0, 0, 150, 9000, 1),
  (2, 2, 0, 0, 1, 200, 300, 0);

CREATE TABLE losses (id INTEGER PRIMARY KEY, name TEXT, count INTEGER, explanation TEXT);
INSERT INTO losses VALUES (0, 'muted_functions', 1, 'its calls are lower bounds');
