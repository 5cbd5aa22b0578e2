//! A throwaway hub.
