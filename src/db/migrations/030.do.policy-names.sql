-- What a policies file calls the policy. Null if it was not made from a file: its name then comes from its first terms.
alter table policies add name text;
create unique index on policies (workspace, name) where revoked_at is null;

-- A newer proposal from an API key replaces its older ones.
alter table policy_proposals
  drop constraint policy_proposals_status_check,
  add check (status in ('open', 'confirmed', 'declined', 'superseded'));
