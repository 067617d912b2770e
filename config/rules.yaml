# A bundle of spend rules to start from. Name it in a workspace, as rule_bundle: rules.yaml.
# A published version never changes, so give every edit a new one.
version: '2026.05'

# Sample rates: put in your own. A payment in a currency that is not here fires every rule that needs its amount.
usd_per_unit:
  AUD: '0.66'
  CAD: '0.73'
  CHF: '1.13'
  EUR: '1.08'
  GBP: '1.27'
  HKD: '0.128'
  JPY: '0.0065'
  KWD: '3.25'
  SGD: '0.7515'

# Amounts are in the currency's minor units: 20000 is USD 200.
rules:
  - id: cap-entertainment
    name: Limit on dining and drinks
    kind: amount_cap
    amount: 20000
    currency: USD
    mccs: [5812, 5813, 5814, 5921] # restaurants, bars, fast food, off-licences
    severity: flag

  - id: cap-travel
    name: Limit on one travel booking
    kind: amount_cap
    amount: 200000
    currency: USD
    mccs: [3000-3999, 4111, 4112, 4511, 7011] # named airlines, car hire and hotels; transit; rail; flights; lodging
    severity: flag

  - id: block-cash
    name: No cash withdrawals
    kind: mcc_block
    mccs: [6010, 6011]
    severity: deny

  - id: block-gambling
    name: No betting
    kind: mcc_block
    mccs: [7995]
    severity: deny

  - id: geo-sanctions
    name: Sanctioned countries # an example, not legal advice: check it against the lists that bind you
    kind: geo_block
    countries: [KP, IR, SY, CU]
    severity: deny

  - id: receipt-200
    name: Receipts for larger card payments
    kind: receipt_required
    amount: 20000
    currency: USD

  - id: after-hours-meals
    name: Meals at night
    kind: after_hours
    mccs: [5812, 5813, 5814]
    from: '07:00'
    to: '22:00'
    timezone: Asia/Hong_Kong # put in your own
    severity: flag

  - id: structuring-7d
    name: Payments split across a week
    kind: structuring
    count: 3
    amount: 500000
    currency: USD
    window_days: 7
    severity: flag
