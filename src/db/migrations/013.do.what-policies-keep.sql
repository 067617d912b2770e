-- These are tables of their own, so that writing them never waits for the lock that the ledger takes on a policy.

-- A policy whose author lost the authority to write one. Only a person who takes the policy over deletes its row.
-- Control fills this in at every change and every start, so it needs no rows here.
create table lapsed_policies (
  policy_id text primary key references policies,
  at timestamptz not null default clock()
);

-- Each gate that a risk selector has selected while its policy had a place. The policy keeps others off that gate even
-- after a band has moved the gate to a higher risk.
create table held_gates (
  policy_id text not null references policies,
  gate_key text not null,
  primary key (policy_id, gate_key)
);
