-- The key of a run that was started with --learn.
alter table agent_keys add column learns boolean not null default false;
