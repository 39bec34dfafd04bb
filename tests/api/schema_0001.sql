-- Rows as schema 0001 holds them. This file never changes: later releases must open it.
INSERT INTO tokens (id, created_at, name, role, digest) VALUES
  ('00000000000000b1', '2027-01-02 00:00:00', 'admin', 'admin',
   '5eea6b6b50624da38bf6c813c8fd9d312ca8069c9c242ca642c56f8b1be0df85');
INSERT INTO sites (id, created_at, name, node_id, public_key) VALUES
  ('00000000000000c1', '2027-01-02 00:00:00', 'north', '7',
   'ecdsa-sha2-nistp256 AAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlzdHAyNTYAAABBBJKyTiW/kjAVYgHll2Llr2KgSXa1PUIhYPNDLe7gN9ltRnGtJHZmUd8g8A37pL8iMVy1CimUL/aJdk7Uctvz7s8=');
INSERT INTO runs (id, created_at, queued_at, strategy, status, owner, request, spec, latest,
                  attempt, rounds, last_event, bytes, journal_bytes) VALUES
  ('00000000000000a1', '2027-01-02 00:00:00', '2027-01-02 00:00:00', 'search', 'succeeded', 'admin',
   '{}', '{"strategy": "search"}', '{}', 1, 0, 0, 0, 0),
  ('00000000000000a2', '2027-01-02 00:00:00', '2027-01-02 00:00:00', 'GS_FedDAG', 'failed', 'admin',
   '{"strategy": "GS_FedDAG"}', '{"strategy": "GS_FedDAG"}', '{"rho": 10}', 1, 1, 2, 64, 6);
INSERT INTO rounds (run_id, round, event, created_at, phase, h, rho, seconds, bytes) VALUES
  ('00000000000000a2', 1, 1, '2027-01-02 00:00:00', 'train', 0.5, 10, 0.1, 64);
INSERT INTO events (run_id, event, created_at, kind, data) VALUES
  ('00000000000000a2', 2, '2027-01-02 00:00:00', 'status', '{"status": "failed", "error": "lost"}');
INSERT INTO journal (run_id, number, digest, total) VALUES ('00000000000000a2', 1, 'digest', :content);
INSERT INTO claims (run_id, digest) VALUES ('00000000000000a2', 'a hash');
INSERT INTO files (run_id, name, content) VALUES ('00000000000000a1', 'edges.csv', :content);
INSERT INTO audit (id, created_at, actor, action, subject) VALUES
  ('00000000000000d1', '2027-01-02 00:00:00', 'admin', 'run.submit', '00000000000000a1');
