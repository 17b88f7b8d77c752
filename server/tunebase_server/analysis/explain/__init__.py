"""Why a value of a parameter wins, loses or is never tried."""
