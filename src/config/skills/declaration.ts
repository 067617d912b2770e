/** Parses an `approval` block into a gate's declaration, in a normalised form. */
import { z } from 'zod';
import { fold } from '../../engine/fold.js';
import { type BodyFormat, type Declaration, type HostGroups, isAllText, type When } from '../../engine/gate.js';
import { isInBody } from '../../engine/request/fields.js';
import { REF_FIELDS } from '../../engine/request/formats/git-push.js';
import { strict } from '../value-schemas.js';
import { type Block, shape } from './approval-block.js';
import { disagree } from './field-names.js';
import { problemsOf } from './approval-checks.js';
import type { SchemaFinder } from './proto/gate.js';

/** The schema of an `approval` block. `skillFree` and `groups` come from the skill's SKILL.md, and `findSchema` from its files. */
export function declarationSchema(
  skillFree: string[],
  groups: HostGroups = {},
  findSchema?: SchemaFinder,
): z.ZodType<Declaration> {
  return strict(shape).transform((written, context) => {
    const block = withRefsBound(written);
    const report = (path: PropertyKey[], message: string): undefined => {
      context.addIssue({ code: 'custom', path, message });
    };
    const problems = problemsOf(block, skillFree, groups);
    for (const problem of problems) report(...problem);
    const request_schema = block.proto && problems.length === 0 && findSchema?.(block, report);
    // Drop default values, so that writing one out does not change the gate's key.
    const {
      body,
      echoes = [],
      must_test = [],
      auto = 'allowed',
      fallback,
      unreadable,
      secret_body,
      empty_query,
      query_as_body,
      omit_empty,
      proto: _file,
      ...rest
    } = block;
    return {
      ...rest,
      auto,
      free: freeOf(block, skillFree),
      ...(echoes.length > 0 && { echoes: echoes.toSorted() }),
      ...(must_test.length > 0 && { must_test: must_test.toSorted() }),
      ...(body.join() !== 'json' && { body }),
      ...(request_schema && { request_schema }),
      ...(fallback && { fallback }),
      ...(unreadable === 'ask' && { unreadable }),
      ...(empty_query && { empty_query }),
      ...(query_as_body && { query_as_body }),
      ...(omit_empty && { omit_empty: omit_empty.toSorted() }),
      ...(secret_body && { secret_body }),
      ...(block.when && { when: asWritten(block.when, body) }),
    };
  });
}

/** Binds a git push's ref fields, so that they are shown and recorded in full, as a path is. */
function withRefsBound(block: Block): Block {
  if (!block.body.includes('git-push')) return block;
  const implied = REF_FIELDS.filter((field) => !block.binds.includes(field) && !block.free?.includes(field));
  return { ...block, binds: [...block.binds, ...implied] };
}

/**
 * Combines the gate's free fields with the skill's. If the gate binds a field that the skill calls free, the field
 * stays bound, which is stricter.
 */
function freeOf({ binds, free = [], idempotency, only, when: selects = {} }: Block, skillFree: string[]): string[] {
  const own = [...binds, ...free, ...Object.keys(selects)];
  const isCompatible = (field: string): boolean =>
    !own.some((other) => fold(other) === fold(field) || disagree(field, other));
  const inherited = skillFree.filter(isCompatible);
  const isNew = (field: string): boolean => ![...own, ...inherited].some((other) => fold(other) === fold(field));
  const implied = [...(idempotency === undefined ? [] : [idempotency]), ...(only?.has ?? [])];
  return [...new Set([...free, ...inherited, ...implied.filter(isNew)])];
}

/** Converts `when` values to strings for a form, a query or a header, where every value is text. */
export function asWritten(values: When, body: BodyFormat[]): When {
  const isText = (field: string): boolean => !isInBody(field) || isAllText(body);
  const asText = (value: When[string]): When[string] => (Array.isArray(value) ? value.map(String) : String(value));
  return Object.fromEntries(
    Object.entries(values).map(([field, value]) => [field, isText(field) ? asText(value) : value]),
  );
}
