/** Unicode case folding, for comparing names the way that case-insensitive servers do. */

/** Upper-casing catches `ſ` and `ı`, which some servers read as `s` and `i`. Lower-casing first catches `ẞ`. */
export function fold(text: string): string {
  return text.toLowerCase().toUpperCase().toLowerCase();
}
