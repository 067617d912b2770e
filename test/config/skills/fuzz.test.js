import assert from 'node:assert/strict';
import { CORE_SCHEMA, load, YAMLException } from 'js-yaml';
import t from 'tap';
import { Faults } from '#src/config/errors.js';
import { parseSkill } from '#src/config/skills/skill.js';
import { fuzz, mutated, survivesSwelling, unless } from '../../support/fuzz.js';

const HEAD = '---\nname: payments\nhosts: [api.example.com]\n---\n';
const samples = [
  `---
title: &t Refund # a comment
approval:
  requires: refund
  matches: POST /charges/{charge}/refunds
  binds:
    - charge
    - cents
  risk: high
---

Gives money back.
`,
  `\uFEFF---\r\nabout: |\r\n  Text\r\napproval: { requires: pay, matches: "POST /pay", binds: [to, 'cents'] }\r\n---\r\nPays.`,
];
// prettier-ignore
const pieces = [
  ...'[]{}:,#-?|>"\'\\&*!%'.split(''), '  ', '\n', '\n  ', '\n---\n', '\n...\n', ': ', '- ', '? ', '*t', '*t,',
  '&a№ ', '!!str ', '<<: ', '{a: ',
  '\nk№: 1', '\nk№: *t', '\napproval:', '\n  risk: low', 'approval: ', 'matches: ', '__proto__',
];

const read = (text) => unless(Faults, () => parseSkill('skill', { 'SKILL.md': HEAD, 'operation.md': text }));

/** As a site generator or an editor's preview would read it. */
function approvalIn(text) {
  const [, frontmatter = ''] = /^\s*---\s*?\n([^]*?\n)---\s*?(\n|$)/.exec(text.replace(/\r\n?/g, '\n')) ?? [];
  return unless(YAMLException, () => ({ approval: load(frontmatter, { schema: CORE_SCHEMA })?.approval }));
}

await t.test('a damaged page is a fault, or has the gate that js-yaml finds in it', (t) =>
  fuzz(t, mutated(samples, pieces), 2000, (text) => {
    const [skill, theirs] = [read(text), approvalIn(text)];
    if (!skill || !theirs) return false;
    const [{ gate }] = skill.operations;
    const termsOf = (declared) =>
      declared &&
      [declared.requires, declared.matches, declared.binds.toSorted(), declared.risk ?? 'high'].map((each) =>
        String(each).toLowerCase().replace(/\s+/g, ' ').trim(),
      );
    assert.deepEqual(termsOf(gate ?? undefined), termsOf(theirs.approval));
    return true;
  }),
);

await t.test('no swollen page hangs or crashes the reader', (t) =>
  survivesSwelling(t, { samples, pieces, size: 100_000, count: 15 }, read),
);

await t.test('frontmatter past a limit is a fault that names the limit', async (t) => {
  const page = (yaml) => () => parseSkill('skill', { 'SKILL.md': HEAD, 'operation.md': `---\n${yaml}\n---\n` });
  const aliases = (count) => `a: [${Array.from({ length: count }, (_, n) => `&a${n} 1, *a${n}`).join()}]`;
  t.doesNotThrow(page(aliases(1000)));
  t.throws(page(aliases(10_000)), /operation.md:2: a file may have at most 1000 aliases/);
  const nested = (levels) => '['.repeat(levels) + '1' + ']'.repeat(levels);
  t.doesNotThrow(page(`a: ${nested(63)}`));
  for (const deep of [`a: ${nested(64)}`, `a: ${'{a: '.repeat(20_000)}`, `a:\n ${'- '.repeat(20_000)}1\nb: 1`])
    t.throws(page(deep), /operation.md:\d: YAML may be nested at most 64 levels deep/);
  t.doesNotThrow(page('a: '.padEnd(250_000, 'b')));
  t.throws(page('a: '.padEnd(250_001, 'b')), /operation.md:1: the frontmatter may have at most 250000 characters/);
});
