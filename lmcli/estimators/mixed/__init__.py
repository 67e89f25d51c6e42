"""Mixed models and generalized least squares: y = Xb + Zu + e, with Cov(y) = σ²V(θ)."""
