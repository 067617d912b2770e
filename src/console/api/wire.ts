/** The API's types, as the console receives them after JSON serialisation. */
import type { z } from 'zod';
import type { RawJson } from '../../control/responses/json.js';
import type { findingView, moneyView } from '../../control/responses/views.js';

/** An agent's values in order, each as its exact JSON text. */
export type Fields = [name: string, json: string][];

export type Wire<T> = T extends Date
  ? string
  : T extends bigint
    ? number
    : T extends RawJson
      ? Fields
      : T extends object
        ? { [Key in keyof T]: Wire<T[Key]> }
        : T;

/** The type of a response, from its schema: `View<typeof approvalView>`. */
export type View<Schema> = Wire<z.infer<Schema>>;

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

/** Always show `display`. JSON parsing may have rounded `amount`, so use that only for charts. */
export type Money = View<typeof moneyView>;
export type Finding = View<typeof findingView>;
