/** The API's own types, as they are once they have been through JSON. */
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

/** `View<typeof approvalView>` */
export type View<Schema> = Wire<z.infer<Schema>>;

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

/** Show its `display`. Its `amount` may have been rounded on the way here, and is good for a chart alone. */
export type Money = View<typeof moneyView>;
export type Finding = View<typeof findingView>;
