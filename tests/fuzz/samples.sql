-- Adds sampled stacks to the profile of tests/support/profile_v1.sql.
CREATE TABLE measures (id INTEGER PRIMARY KEY, name TEXT, self_name TEXT, heading TEXT, summary TEXT,
  unit INTEGER);
INSERT INTO measures VALUES (0, 'total_samples', 'self_samples', 'Samples', '', 5),
  (1, 'cpu_ns', 'self_cpu_ns', 'CPU', '', 1);
ALTER TABLE run ADD sample_hz INTEGER DEFAULT 199;
ALTER TABLE run ADD led_by_samples INTEGER DEFAULT 0;
ALTER TABLE nodes ADD total_samples INTEGER DEFAULT 0;
ALTER TABLE nodes ADD self_samples INTEGER DEFAULT 0;
ALTER TABLE nodes ADD cpu_ns INTEGER DEFAULT 0;
ALTER TABLE nodes ADD self_cpu_ns INTEGER DEFAULT 0;
UPDATE nodes SET cpu_ns = total_ns, self_cpu_ns = self_ns;
INSERT INTO nodes VALUES
  (14, 0, 0, 0, NULL, 4, 0, 0, 0, 0, 0, 9, 1, 0, 0),
  (15, 14, 0, 1, 0, 4, 0, 0, 0, 0, 0, 8, 3, 0, 0),
  (16, 15, 0, 5, 1, 5, 0, 0, 0, 0, 0, 5, 5, 0, 0),
  (17, 16, 0, 1, 2, 6, 0, 0, 0, 0, 0, 0, 5, 0, 0);
